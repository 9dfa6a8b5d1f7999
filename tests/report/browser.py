"""Drives headless Chromium through the DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import select
import subprocess

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # It cannot start as root, or in many containers.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
SHIFT = 8
KEY_CODES = {"Tab": 9, "Enter": 13, "End": 35, "Home": 36}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    """One tab. `events` holds all that the browser has told since the last open()."""

    def __init__(self, program, profile):
        # Chromium reads descriptor 3 and writes descriptor 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *FLAGS]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self.unread, self.events, self.sent, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.stdin.close()
        self.process.wait(60)
        self.process.stdout.close()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "the browser is silent"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "the browser has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.sent:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def heard(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, scheme="light", size=(1280, 900)):
        screen = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        self.use_scheme(scheme)
        self.events.clear()
        self.load("Page.navigate", url=path.as_uri())

    def load(self, method, **params):
        loads = len(self.heard("Page.loadEventFired"))
        self.call(method, **params)
        while len(self.heard("Page.loadEventFired")) == loads:
            self.receive()

    def reload(self):
        """Waits first until the page has put its view into its address."""
        self.evaluate(
            "(async () => { while (view.timer) await new Promise(f => setTimeout(f)) })()"
        )
        self.load("Page.reload")

    def use_scheme(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)

    def complaints(self):
        """Console messages, exceptions, breaches of the policy and dialogs."""
        self.evaluate("0")
        kinds = ["Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded"]
        return [
            each for kind in [*kinds, "Page.javascriptDialogOpening"] for each in self.heard(kind)
        ]

    def requests(self):
        return [each["request"]["url"] for each in self.heard("Network.requestWillBeSent")]

    def evaluate(self, code):
        answer = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def on(self, selector, code):
        """Evaluates code in which `it` is the first element that the selector finds."""
        return self.evaluate(f"(it => {code})(document.querySelector({json.dumps(selector)}))")

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map(each => each.textContent)")

    def text(self, selector):
        """What can be seen of an element's text."""
        return self.on(selector, "it.checkVisibility() ? it.innerText : ''")

    def point(self, selector, across=0.5, down=0.5):
        """Moves the mouse to these shares of an element's width and height."""
        scroll = "it.scrollIntoView({block: 'center'})"
        box = self.on(selector, f"({scroll}, it.getBoundingClientRect().toJSON())")
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        return place

    def click(self, selector, *shares):
        place = self.point(selector, *shares)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def drag(self, selector, start, end, *, shift=False):
        """From one share of an element's width to another."""
        last, first = self.point(selector, end), self.point(selector, start)
        held = {"button": "left", "clickCount": 1, "modifiers": SHIFT * shift}
        self.call("Input.dispatchMouseEvent", type="mousePressed", buttons=1, **held, **first)
        self.call("Input.dispatchMouseEvent", type="mouseMoved", buttons=1, **held, **last)
        self.call("Input.dispatchMouseEvent", type="mouseReleased", **held, **last)

    def wheel(self, selector, across, down=0, right=0):
        """Returns whether the page took the turn for itself, so that nothing scrolls."""
        place = self.point(selector, across)
        listen = "f => addEventListener('wheel', e => f(e.defaultPrevented), {once: true})"
        self.evaluate(f"window.turned = new Promise({listen}); 0")
        self.evaluate("new Promise(f => requestAnimationFrame(() => requestAnimationFrame(f)))")
        self.call("Input.dispatchMouseEvent", type="mouseWheel", deltaX=right, deltaY=down, **place)
        return self.evaluate("window.turned")

    def press(self, *keys, at=None):
        if at:
            self.on(at, "it.focus()")
        for key in keys:
            named = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
            text = "\r" if key == "Enter" else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **named)
            self.call("Input.dispatchKeyEvent", type="keyUp", **named)

    def type(self, selector, text):
        self.on(selector, "(it.focus(), it.select())")
        self.call("Input.insertText", text=text)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
