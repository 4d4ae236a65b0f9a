"""`spike-explorer serve`, which for each line on its input writes to a file what it holds and has touched since."""

import gc
import json
import sys
import threading
from collections import Counter
from pathlib import Path

from explorer.cli import main
from explorer.results.storage import write_whole

_WATCHED = ("open", "os.listdir", "os.scandir", "socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.system")
_KINDS = ("Document", "LabPage", "Run", "Dataset", "Uploader", "Visit")
touched = []


def note(event, arguments):
    if event in _WATCHED:
        touched.append(f"{event} {arguments}")


def answer(path):
    for _ in sys.stdin:
        gc.collect()
        alive = Counter(type(thing).__name__ for thing in gc.get_objects())
        news = [touched.pop() for _ in range(len(touched))]
        write_whole(path, json.dumps({"alive": {kind: alive[kind] for kind in _KINDS}, "touched": news}).encode())


if __name__ == "__main__":
    sys.addaudithook(note)
    threading.Thread(target=answer, args=(Path(sys.argv[1]),), daemon=True).start()
    main(["serve", *sys.argv[2:]])
