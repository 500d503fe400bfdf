"""The example of GRPO, with a tiny model whose only words are cells."""

import os
import runpy
import sys

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from potion_agents import turn_tasks
from potion_env import ACTIONS
from support import ROOT


def save_tiny_model(folder):
    words = ["<unk>", "</s>", *(action.name for action in ACTIONS if action.cell)]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    marks = {"unk_token": "<unk>", "eos_token": "</s>", "pad_token": "</s>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **marks).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    torch.manual_seed(0)
    model = LlamaForCausalLM(
        LlamaConfig(vocab_size=len(words), num_attention_heads=2, eos_token_id=1, **sizes)
    )
    model.save_pretrained(folder)
    return model


def test_tasks_load_as_they_are():
    tasks = turn_tasks(3)
    assert Dataset.from_list(tasks).to_list() == tasks


def test_grpo_learns_from_the_scores(tmp_path, monkeypatch):
    before = save_tiny_model(tmp_path / "tiny")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["with_trl.py", "--model=tiny", "--steps=2", "--out=trained"])
    trainer = runpy.run_path(str(ROOT / "examples" / "integrations" / "with_trl.py"))["trainer"]
    steps = [row for row in trainer.state.log_history if "reward" in row]
    assert len(steps) == 2
    assert all(0 < row["reward"] < 1 and row["reward_std"] > 0 for row in steps)
    after = LlamaForCausalLM.from_pretrained("trained")
    assert not torch.equal(after.lm_head.weight, before.lm_head.weight)
