#!/usr/bin/env bash
# Train agents of the same kind as ppo-v2, ppo-v1 and champion-v1, in about two hours of one core.
# The shipped ones had these stages, but the PPO of their own releases.
set -euo pipefail

# ppo-v2 copies a small champion-v1, and then plays itself.
teacher=champion-v1:samples=4,width=16,plans=32
potion dataset $teacher --games 3000 --seed 1 --out runs/data/2.parquet
potion dataset $teacher --games 800 --seed 2 --players 3 --out runs/data/3.parquet
potion dataset $teacher --games 600 --seed 3 --players 4 --out runs/data/4.parquet
potion dataset $teacher --games 600 --seed 4 --skills achievements --out runs/data/2a.parquet
potion train --algo imitate --data runs/data --network scorer:width=128 --steps 4e6 --seed 1 --out runs/copy
potion train --init runs/copy --opponent self --players 2 2 3 4 --skills sets achievements \
    --steps 1.4e7 --learning-rate 5e-4 --entropy 0.005 --envs 512 --rollout 64 --batch-size 2048 \
    --seed 1 --out runs/ppo-v2-again

potion train --network scorer-v1 --opponent league --players 2 2 3 4 --skills sets achievements \
    --minutes 25 --seed 1 --out runs/ppo-v1-again
potion train --algo value --network value-mlp --players 2 2 2 3 4 --skills sets achievements \
    --minutes 55 --seed 1 --workers 1 --final-games 20 --out runs/champion-v1-again
