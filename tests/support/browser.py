"""Headless Chromium, driven by its DevTools protocol over a pair of pipes."""
import base64
import json
import os
import pathlib
import subprocess
import tempfile

FLAGS = [
    "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage",
    "--no-first-run", "--hide-scrollbars",
    "--no-sandbox",  # which cannot start as root, or in most containers
    # The browser itself stays off the network too.
    "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.process = subprocess.Popen(
            ["bash", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null &>/dev/null', "-", *FLAGS,
             f"--user-data-dir={self.profile.name}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait()
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(message)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def open(self, path, width=1280, height=900, scheme="light", scale=1, fragment=""):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        # The query makes each address new, since a change of the fragment alone loads nothing.
        self.load("Page.navigate", url=f"{pathlib.Path(path).resolve().as_uri()}?{self.calls}{fragment}")

    def load(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def travel(self, steps):
        """Back or forward within the page, whose own listener has run by then."""
        self.evaluate(f"""new Promise(done => {{
            addEventListener('popstate', () => done(), {{ once: true }});
            history.go({steps}); }})""")

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.evaluate(f"""[...document.querySelectorAll({json.dumps(selector)})]
            .filter(e => e.getClientRects().length).map(e => e.textContent.replaceAll('\\xa0', ' '))""")

    def hover(self, selector, text=""):
        point = self.evaluate(f"""{{
            const element = [...document.querySelectorAll({json.dumps(selector)})]
                .find(e => e.textContent.includes({json.dumps(text)}));
            element.scrollIntoView({{ block: 'nearest' }});
            const box = element.getBoundingClientRect();
            ({{ x: box.x + box.width / 2, y: box.y + box.height / 2 }}) }}""")
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **point)
        return point

    def click(self, selector, text=""):
        point = self.hover(selector, text)
        for step in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=step, button="left", clickCount=1, **point)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key,
                      text=key if len(key) == 1 else "\r" * (key == "Enter"),
                      windowsVirtualKeyCode=ord("\t") if key == "Tab" else 0)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def legibility(self):
        return self.evaluate(pathlib.Path(__file__).with_name("legibility.js").read_text())

    def screenshot(self, path):
        data = self.call("Page.captureScreenshot")["data"]
        pathlib.Path(path).write_bytes(base64.b64decode(data))
