"""An application master on Bobbin's JSON API that runs a command in four containers."""

import itertools
import json
import os
import ssl
import sys
import time
import urllib.error
import urllib.request
from typing import Any

Message = dict[str, Any]

WORKERS = 4
SIZE = {"milliCpu": 500, "memoryMib": 128}
BLAMELESS = {"EXIT_REASON_" + why for why in ("PREEMPTED", "NODE_LOST", "NODE_DRAINED", "NODE_FAULT")}
MANAGERS = os.environ["BOBBIN_MANAGERS"].split(",")
TLS = ssl.create_default_context(cafile=os.environ["BOBBIN_CA_FILE"])


def post(url: str, method: str, request: Message) -> Message | None:
    """Make one call. None means that the daemon cannot answer now."""
    headers = {"Content-Type": "application/json", "Authorization": "Bearer " + os.environ["BOBBIN_MASTER_TOKEN"]}
    call = urllib.request.Request(f"{url}/bobbin.v1.{method}", json.dumps(request).encode(), headers)
    try:
        with urllib.request.urlopen(call, timeout=10, context=TLS) as response:
            answer: Message = json.load(response)
            return answer
    except urllib.error.HTTPError as error:
        if error.code not in (502, 503):
            sys.exit(f"{method}: {error.read().decode()}")
    except OSError:
        pass
    return None


def manager(method: str, request: Message) -> Message:
    """Call the managers until one answers. Any of them relays to the leader."""
    while (answer := post(MANAGERS[0], "MasterService/" + method, request)) is None:
        MANAGERS.append(MANAGERS.pop(0))
        time.sleep(0.1)
    return answer


def launch(grant: Message) -> bool:
    spec = {"command": ["sh", "-c", "echo hello from $BOBBIN_CONTAINER on $BOBBIN_NODE"]}
    request = {"launches": [{"ticket": grant["ticket"], "name": "worker", "spec": spec}]}
    return post(grant["nodeUrl"], "ContainerService/StartContainers", request) is not None


def run() -> str:
    """Run the workers, and return why one failed, or nothing."""
    total, done = WORKERS, 0  # An ask's total counts every grant that it has had.
    unreachable: set[str] = set()
    poll: Message = {"waitMs": 5000}
    sequence = itertools.count(1)
    while done < WORKERS:
        # Asks are safe to repeat, and a new leader needs them again.
        ask = {"id": 1, "total": total, "resources": SIZE}
        update = {"sequence": next(sequence), "session": poll.get("session"), "asks": [ask]}
        manager("UpdateAsks", update | {"release": list(unreachable)})
        answer = manager("Poll", poll)
        poll["session"] = answer["session"]
        for event in answer.get("events", []):
            poll["acknowledged"] = event["number"]
            if (grant := event.get("granted")) and not launch(grant):
                unreachable.add(grant["container"])
            elif end := event.get("exited"):
                if end["reason"] == "EXIT_REASON_EXITED" and "code" not in end:
                    done += 1
                elif end["reason"] in BLAMELESS or end["container"] in unreachable:
                    total += 1
                else:
                    return f"a worker failed: {end}"
                unreachable.discard(end["container"])
    return ""


if __name__ == "__main__":
    manager("Register", {})
    failure = run()
    report = {"counters": [{"group": "example", "name": "WORKERS", "value": 0 if failure else WORKERS}]}
    manager("Finish", {"succeeded": not failure, "diagnostics": failure, "report": report})
