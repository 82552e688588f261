"""For the tests that open a report in Chromium."""

import html
import json
import re


def probe_in_chromium(box, probe):
    """What the page `probe` has written into its <pre> as JSON, once it has loaded."""
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking"
    flags += " --allow-file-access-from-files --dump-dom --no-proxy-server"
    # It may resolve no name, so that it reaches nothing but these files.
    command = ["chromium", *flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
    page = box.write("probe.html", probe).as_uri()
    dump = box.spawn([*command, f"--user-data-dir={box.folder}/profile", page]).wait().out
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dump)[1]))
