"""A stand-in for the Hugging Face hub on loopback, which the real client talks to."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40
_FILE = re.compile(r"/(?P<repo>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<name>.+)")
_API = re.compile(r"/api/models/(?P<repo>[^/]+/[^/?]+)(?P<tree>/tree/)?.*")


class Hub(ThreadingHTTPServer):
    """`repos` has each repository's files by name. Any other repository is private."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.gated, self.sent = {}, set(), []
        self.public, self.read_only = set(), False
        # A download of this file starts, and never ends.
        self.endless = None
        self.stalled, self.closing = threading.Event(), threading.Event()

    def add(self, repo, folder):
        self.repos[repo] = {path.name: path.read_bytes() for path in folder.iterdir()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, file, api = self.server, _FILE.fullmatch(self.path), _API.fullmatch(self.path)
        repo = (api or file)["repo"] if api or file else None
        if file and repo in hub.gated:
            why = f"Access to model {repo} is restricted. Please log in."
            self._reply(401, b"", {"X-Error-Code": "GatedRepo", "X-Error-Message": why})
        elif repo not in hub.repos:
            self._reply(401, b"", {"X-Error-Message": "Invalid username or password."})
        elif api:
            self._describe(repo, hub.repos[repo], as_tree=api["tree"])
        elif file["name"] not in hub.repos[repo]:
            self._reply(404, b"", {"X-Error-Code": "EntryNotFound"})
        else:
            self._send(file["name"], hub.repos[repo][file["name"]], file["revision"])

    do_HEAD = do_GET

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        api = _API.fullmatch(self.path)
        if hub.read_only:
            self._reply(403, b"", {"X-Error-Message": "You don't have the rights."})
        elif self.path == "/api/repos/create":
            self._create(json.loads(body))
        elif self.path == "/api/validate-yaml":
            self._reply(200, b"{}", {})
        elif "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            files = [{"path": file["path"], **mode} for file in json.loads(body)["files"]]
            self._reply(200, json.dumps({"files": files}).encode(), {})
        else:
            self._commit(api["repo"], map(json.loads, body.splitlines()))

    def _create(self, asked):
        hub, repo = self.server, f"{asked['organization'] or 'me'}/{asked['name']}"
        status = 409 if repo in hub.repos else 200
        if repo not in hub.repos:
            hub.repos[repo] = {".gitattributes": b""}
            if not asked.get("private") and asked.get("visibility") != "private":
                hub.public.add(repo)
        self._reply(status, json.dumps({"url": f"{hub.url}/{repo}"}).encode(), {})

    def _commit(self, repo, lines):
        files = self.server.repos[repo]
        for line in lines:
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
        done = {"commitUrl": f"{self.server.url}/{repo}/commit/{COMMIT}", "commitOid": COMMIT}
        self._reply(200, json.dumps(done).encode(), {})

    def _describe(self, repo, files, *, as_tree):
        tree = [
            {"type": "file", "path": name, "size": len(content), "oid": _etag(content)}
            for name, content in files.items()
        ]
        info = {"id": repo, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        info["private"] = repo not in self.server.public
        self._reply(200, json.dumps(tree if as_tree else info).encode(), {})

    def _send(self, name, content, revision):
        commit = COMMIT if revision == "main" else revision
        headers = {"X-Repo-Commit": commit, "ETag": _etag(content)}
        if self.command == "GET":
            self.server.sent.append(name)
            if name == self.server.endless:
                self.server.stalled.set()
                self.server.closing.wait()
                return
        self._reply(200, content, headers)

    def _reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _etag(content):
    return hashlib.sha1(content).hexdigest()


@contextmanager
def running_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.shutdown()
