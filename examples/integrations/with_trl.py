"""A few steps of TRL's GRPO on single turns. It shows that the pieces fit, and teaches no skill.

It needs `pip install trl`.

A step takes about three minutes on one core; it was run with TRL 1.21, and never on a GPU. The
reward function takes text: for chat prompts, pass on `completion[-1]["content"]`.
"""

import argparse
import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # or TRL reports each run

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import potion_agents

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="name or folder")
parser.add_argument("--steps", type=int, default=3)
parser.add_argument("--out", default="runs/grpo", help="for the trained model")
args = parser.parse_args()

# So small a model cannot reason to any purpose, so its reply is begun for it.
OPENING = "Move:"


def with_opening(task):
    return {"prompt": f"{task['prompt']}\n\n{OPENING}"}


def turn_score(completions, position, **_):
    """TRL passes each other column of the data set by its name."""
    pairs = zip(position, completions, strict=True)
    return [potion_agents.score_turn(start, OPENING + text) for start, text in pairs]


tasks = Dataset.from_list(potion_agents.turn_tasks(64, seed=0))
settings = GRPOConfig(
    output_dir=args.out,
    max_steps=args.steps,
    num_generations=4,  # replies to one task, which are compared with each other
    per_device_train_batch_size=4,
    max_completion_length=12,
    logging_steps=1,
    save_strategy="no",
    report_to="none",
    use_cpu=not torch.cuda.is_available(),
    bf16=False,
)
trainer = GRPOTrainer(args.model, turn_score, settings, train_dataset=tasks.map(with_opening))
trainer.train()
trainer.save_model()
