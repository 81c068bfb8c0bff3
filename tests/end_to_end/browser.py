"""Headless Chromium, driven over its DevTools pipe."""

import itertools
import json
import os
import socket
import subprocess

from programs import PATIENCE, stop, tool

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe""".split()

# Pairs of a drawing's labels that overlap, and labels that leave their drawing.
OVERPRINTED = """[...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll('text')]
        .map(t => [t.textContent, t.getBoundingClientRect()]);
    const cross = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5 &&
        Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.5;
    return labels.flatMap(([text, box], i) => [
        ...(box.left < frame.left - 1 || box.right > frame.right + 1 ? [[text]] : []),
        ...labels.slice(0, i).filter(([, other]) => cross(box, other))
            .map(([other]) => [other, text])]);
})"""


class Browser:
    def __init__(self, profile):
        self.pipe, theirs = socket.socketpair()
        self.pipe.settimeout(PATIENCE)
        flags = [*FLAGS, f"--user-data-dir={profile}", "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # It reads from descriptor 3 and writes to 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", tool("chromium"), *flags]
        with theirs:
            self.process = subprocess.Popen(command, stdin=theirs, stderr=subprocess.DEVNULL)
        self.unread, self.events, self.numbers, self.session = b"", [], itertools.count(1), {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def close(self):
        self.session = {}
        self.call("Browser.close")
        try:
            self.process.wait(PATIENCE)
        finally:
            stop(self.process)

    def receive(self):
        while b"\0" not in self.unread:
            block = self.pipe.recv(1 << 20)
            assert block, "Chromium has gone"
            self.unread += block
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": next(self.numbers), "method": method, "params": params} | self.session
        self.pipe.sendall(json.dumps(request).encode() + b"\0")
        while (answer := self.receive()).get("id") != request["id"]:
            pass
        return answer["result"]

    def heard(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, path):
        """Returns what the page asked for besides itself, and what it wrote to the console."""
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self.receive()
        asked = [each["request"]["url"] for each in self.heard("Network.requestWillBeSent")]
        assert asked[0] == path.as_uri()
        said = self.heard("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")
        return [url for url in asked[1:] if not url.startswith("data:")], said

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"][
            "value"
        ]

    def overprinted(self):
        """Unfolds the whole page first."""
        self.evaluate("[...document.querySelectorAll('details')].map(each => each.open = true)")
        return self.evaluate(OVERPRINTED)

    def prefer(self, scheme):
        self.call(
            "Emulation.setEmulatedMedia",
            features=[{"name": "prefers-color-scheme", "value": scheme}],
        )
