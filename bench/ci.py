"""A forge on loopback whose CI passes each commit a fixed time after it was pushed, and esclusa set up to use it."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tools import Esclusa

CHECK_SECONDS = 5.0
# The remote notes when each commit arrives, which is when a real CI would start on it.
POST_RECEIVE = '#!/bin/sh\nwhile read -r _ new _; do touch "pushed/$new"; done\n'


def forge_for(pushed: Path) -> ThreadingHTTPServer:
    class Statuses(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            commit = re.search(r"[0-9a-f]{40}", self.path)
            note = pushed / (commit[0] if commit else "none")
            done = note.exists() and time.time() - note.stat().st_mtime >= CHECK_SECONDS
            state = "success" if done else "pending"
            statuses = [{"id": 1 + done, "context": "test", "status": state}]
            body = json.dumps(statuses).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Total-Count", "1")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Statuses)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class SixteenAtOnce(Esclusa):
    name = "esclusa, 16 at a time"
    at_once = 16

    def set_up(self) -> None:
        origin = self.arena.root / "origin.git"
        self.forge = forge_for(origin / "pushed")
        url = f"http://127.0.0.1:{self.forge.server_port}"
        forge = f'[forge]\nkind = "gitea"\nurl = "{url}"\nrepository = "bench/bench"\nat_once = {self.at_once}\n'
        self.begin({"esclusa.toml": f'remote = "origin"\n{forge}[[step]]\nname = "ci"\nci = ["test"]\n'}, remote=True)
        (origin / "pushed").mkdir()
        (origin / "hooks/post-receive").write_text(POST_RECEIVE)
        (origin / "hooks/post-receive").chmod(0o755)
        self.arena.run("esclusa", "init", typed="")

    def stop(self) -> None:
        self.forge.shutdown()


class OneAtATime(SixteenAtOnce):
    name = "esclusa, one at a time"
    at_once = 1
