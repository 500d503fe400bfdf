"""Ctrl-C in mid-step, threads at the program's end, and a container's memory."""

import gc
import threading

import pytest

from potion_env import GameBatch, PotionVectorEnv, env
from potion_env.engine.cpu import calls, seats, stepping
from potion_env.utils import memory
from support import position, python

LAST_TURN = position(["RRBY"], {}, {}, countdown=0, current_player=1)


def interrupt_after(monkeypatch, module, kernel, when=lambda: True):
    """Python handles Ctrl-C as a kernel returns. This does so once."""
    real = getattr(module, kernel)

    def interrupted(*args):
        result = real(*args)
        if when():
            monkeypatch.setattr(module, kernel, real)
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(module, kernel, interrupted)


@pytest.mark.parametrize("kernel", ["step_games", "restart_games"])
@pytest.mark.parametrize("starts", [None, [LAST_TURN]])
def test_a_batch_goes_on_after_ctrl_c(kernel, starts, monkeypatch):
    batch, twin = (GameBatch(8, seed=0, max_rounds=2, starts=starts) for _ in range(2))
    batch.reset(), twin.reset()
    interrupt_after(monkeypatch, stepping, kernel, lambda: kernel[0] == "r" or batch.is_over.any())
    steps = 0
    with pytest.raises(KeyboardInterrupt):
        while steps := steps + 1:
            batch.step(batch.random_actions())
    for _ in range(steps):
        twin.step(twin.random_actions())
    assert (batch.state() == twin.state()).all()
    assert batch.step(batch.random_actions()).action_mask.any(axis=1).all()


def test_a_start_that_fails_is_not_replaced_by_a_plain_deal():
    given = iter([LAST_TURN] * 2)
    batch = GameBatch(1, seed=0, starts=lambda rng: next(given, None))
    batch.reset()
    with pytest.raises(ValueError, match="cannot start a game"):
        while True:
            batch.step(batch.random_actions())
    assert batch.is_over.all()


def test_the_learner_never_moves_for_an_opponent_after_ctrl_c(monkeypatch):
    envs = PotionVectorEnv(4, seat=0)
    actions = envs.reset(seed=0)[1]["action_mask"].argmax(axis=1)
    interrupt_after(monkeypatch, seats, "play_seated")
    with pytest.raises(KeyboardInterrupt):
        envs.step(actions)
    with pytest.raises(RuntimeError, match=r"call reset\(\).*Ctrl-C"):
        envs.step(actions + 1)


def test_pettingzoo_keeps_up_with_the_game_after_ctrl_c(monkeypatch):
    aec = env()
    aec.reset(seed=0)
    interrupt_after(monkeypatch, calls, "play_one")
    with pytest.raises(KeyboardInterrupt):
        aec.step("draft 1")
    assert aec.agent_selection == "player_1"


@pytest.mark.parametrize("daemon", [False, True])
def test_threads_at_the_end_of_a_program(daemon):
    code = f"""
import atexit, faulthandler, threading, time
from potion_env import GameBatch

def play():
    batch = GameBatch(256, seed=0, threads=2)
    batch.reset()
    while not batch.step(batch.random_actions()).terminated.any():
        pass  # so that nothing is left to compile
    started.set()
    while {daemon} or threading.main_thread().is_alive():
        batch.step(batch.random_actions())
    for each in (batch, GameBatch.from_deals(range(9), seed=0, threads=3)):
        print(each.playout().winners.any())

started = threading.Event()
threading.Thread(target=play, daemon={daemon}).start()
started.wait()
time.sleep(0.3)
atexit.register(time.sleep, 0.3)  # so that a daemon goes on stepping while Python ends
faulthandler.dump_traceback_later(60, exit=True)
"""
    done = python("-c", code)
    assert (done.stdout, "Error" in done.stderr) == ("" if daemon else "True\nTrue\n", False)


def test_helpers_end_with_the_thread_that_they_help():
    before = set(threading.enumerate())
    owner = threading.Thread(target=GameBatch(8, threads=3).reset)
    owner.start(), owner.join(), gc.collect()
    for helper in set(threading.enumerate()) - before:
        helper.join(60)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("own", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("4:memory:/docker/1f", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_containers_memory_limit_is_heeded(own, file, tmp_path, monkeypatch):
    for name, text in {"own": own, "memory.max": "max", file: "500000000\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own", raising=False)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path, raising=False)
    with pytest.raises(ValueError, match=r"the limit here is 0\.5 GB"):
        GameBatch(300_000)
