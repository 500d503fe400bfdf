"""What the servers of `potion play` and `potion replay` answer, as JSON values."""

import json
import tempfile
import urllib.request

from support import DATA, serving

REQUESTS = {
    "play": [
        ("state", None),
        ("move", {"version": 0, "move": "draft 1"}),
        ("move", {"version": 1}),
        ("hint", {}),
        ("undo", {}),
        ("save", {}),
        ("new", {"seats": ["human", "random", "greedy"], "rules": {"countdown": 2}}),
    ],
    "replay": [("state", None), ("state?at=9", None)],
}


def routes():
    """By command and request: the keys of the answer. A request with a body is a POST."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        arguments = {
            "play": ["human", "greedy", "--seed=0", "--out", folder],
            "replay": [DATA / "record-v1.json"],
        }
        for command, requests in REQUESTS.items():
            with serving(command, *arguments[command]) as address:
                for route, body in requests:
                    data = None if body is None else json.dumps(body).encode()
                    request = urllib.request.Request(
                        f"{address}api/{route}", data, {"Content-Type": "application/json"}
                    )
                    with urllib.request.urlopen(request) as answer:
                        found[f"{command} {route} {json.dumps(body)}"] = sorted(json.load(answer))
    return found
