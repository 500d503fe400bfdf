"""Agents for potion-env, the arena that compares them, and their training."""

from .analysis.judging import Turn
from .analysis.lines import Line, analyse
from .analysis.reviewing import Review, review
from .arena.chunk import EntrantError
from .arena.dataset import dataset
from .arena.means import Difference
from .arena.results import Results
from .arena.running import compare
from .arena.statistics import Estimate
from .benchmarking.costs import Costs, benchmark_costs
from .benchmarking.running import benchmark
from .benchmarking.scores import Scores
from .evaluator import Evaluation, Evaluator
from .experiments.report import Report, report
from .heuristics.value import HandMadeValue
from .loading import BUILT_IN, load
from .models.weights import WrongVariant
from .search.beam import Planner
from .search.gumbel import SearchResult, gumbel_search
from .text.agent import TextAgent
from .text.caller import OutOfCalls
from .text.replies import read_moves
from .text_training.env import TextEnv
from .text_training.scoring import score_turn
from .text_training.tasks import turn_tasks

__all__ = [
    "BUILT_IN",
    "Costs",
    "Difference",
    "EntrantError",
    "Estimate",
    "Evaluation",
    "Evaluator",
    "HandMadeValue",
    "Line",
    "OutOfCalls",
    "Planner",
    "Report",
    "Results",
    "Review",
    "Scores",
    "SearchResult",
    "TextAgent",
    "TextEnv",
    "Turn",
    "WrongVariant",
    "analyse",
    "benchmark",
    "benchmark_costs",
    "compare",
    "dataset",
    "gumbel_search",
    "load",
    "read_moves",
    "report",
    "review",
    "score_turn",
    "turn_tasks",
]
