"""The tables in docs/reference/observation.md, from the code. Run this file to print them."""

from potion_env import observation_layout, state_layout


def table(fields, rename=str, start=0):
    lines = ["| field | at | shape | range | meaning |", "|---|---|---|---|---|"]
    for name, field in fields.items():
        shape, at = " x ".join(map(str, field.shape)), field.slice.start - start
        if not name.startswith("desk") or rename is not str:
            span = f"{field.low} to {field.high}"
            lines.append(f"| `{rename(name)}` | {at} | {shape} | {span} | {field.meaning} |")
        elif name.endswith("_seated"):
            lines.append(f"| `{name.removesuffix('seated')}*` | {at} | | | [a desk](#a-desk) |")
    return "\n".join(lines)


def added(layout, before):
    return {name: field for name, field in layout.items() if name not in before}


def tables():
    base, wild, large = (observation_layout(**o) for o in ({}, {"ectoplasm": True}, {"players": 5}))
    desk = {name: field for name, field in base.items() if name.startswith("desk0_")}
    return {
        "base": table(base),
        "desk": table(desk, lambda name: name[6:], desk["desk0_seated"].slice.start),
        "wild": table(added(wild, base)),
        "large": table(added(large, wild)),
        "state": table(added(state_layout(), base), start=base.size),
        "sizes": f"| {base.size} | {wild.size} | {large.size} |",
    }


if __name__ == "__main__":
    print(*tables().values(), sep="\n\n")
