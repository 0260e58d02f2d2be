"""`relevo-ask`, as it runs inside the sandbox, on whichever Python 3 the machine has and with nothing of ours."""

import json
import os
import socket
import sys

USAGE = 'Usage: relevo-ask "question". Add - to put standard input after it.'


def main() -> None:
    words = sys.argv[1:]
    question = " ".join(word for word in words if word != "-")
    data = sys.stdin.buffer.read().decode(errors="replace") if "-" in words else ""
    if not question.strip():
        sys.exit(USAGE)
    try:
        with socket.socket(socket.AF_UNIX) as service:
            service.connect(os.environ["RELEVO_ASK_SOCKET"])
            service.sendall(json.dumps({"question": question, "data": data}).encode() + b"\n")
            reply = json.loads(service.makefile("rb").readline())
    except (OSError, KeyError, ValueError):
        sys.exit("relevo-ask: no answer. It works only while its job is running, for questions of up to 200 kB.")
    if "error" in reply:
        sys.exit("relevo-ask: " + reply["error"])
    print(reply["answer"])


if __name__ == "__main__":
    main()
