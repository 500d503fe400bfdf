"""A small local language model against `random`. It needs `pip install torch transformers`.

In two games of five rounds on one core, the default model took about 8 s a call, and 62 of its 90
replies were bad ones. So it shows the plumbing, and no skill.
"""

import argparse

from transformers import pipeline

import potion_agents

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="name or folder")
parser.add_argument("--games", type=int, default=2)
parser.add_argument("--max-rounds", type=int, default=5)
args = parser.parse_args()

generate = pipeline("text-generation", args.model, dtype="float32")


def complete(prompt):
    # So small a model cannot reason to any purpose, so its reply is begun for it.
    chat = [{"role": "user", "content": prompt}, {"role": "assistant", "content": "Move:"}]
    (output,) = generate(chat, max_new_tokens=16, do_sample=True)
    return output["generated_text"][-1]["content"]


# One model in one process answers one call at a time.
agent = potion_agents.TextAgent(complete, on_illegal="random", concurrency=1)
entrants = {args.model: agent, "random": "random"}
print(potion_agents.compare(entrants, args.games, max_rounds=args.max_rounds, workers=1))
