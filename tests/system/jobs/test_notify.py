"""`--notify`, and the examples in its manual."""

import http.server
import json
import re
import threading

import pytest

from support import ROOT, wait_until

pytestmark = pytest.mark.usefixtures("gpus")

NOTIFY = "--notify 'cat >> told'"


def told(box, count=1):
    wait_until(lambda: len(box.lines("told")) >= count)
    return [json.loads(line) for line in box.lines("told")]


def test_the_facts_are_in_variables_and_on_the_input_and_never_run(box):
    name = "$(touch hacked); `touch hacked` '\""
    notify = 'cat > told; printf "%s\n" "$INSPAN_NAME" "$INSPAN_EXIT_STATUS" > variables'
    script = "echo 'ValueError: $(touch hacked)' >&2; exit 3"
    box.run("run", "--name", name, "--notify", notify, "sh", "-c", script, status=3)
    (facts,) = told(box)
    assert (facts["event"], facts["job"], facts["name"]) == ("failed", 1, name)
    assert "ValueError: $(touch hacked)" in facts["detail"]
    assert (box.lines("variables"), (box.folder / "hacked").exists()) == ([name, "3"], False)


def test_a_stall_and_idleness_are_told_before_the_end(box):
    limits = "--stall-warning 1s --idle-timeout 5s --devices 0"
    box.run(f"run {NOTIFY} {limits} sleep 600", status=124)
    assert sorted(facts["event"] for facts in told(box, 3)) == ["failed", "idle", "stalled"]


def test_a_search_tells_its_best_result_once(box):
    box.run(f"tune {NOTIFY} -n 3 --sampler grid --study s --minimize a echo", "a=int(4,6)")
    (facts,) = told(box)
    assert [facts[key] for key in ("event", "kind", "study", "best")] == ["done", "tune", "s", 4]


def test_a_batch_tells_once_even_if_it_is_queued_twice_or_a_job_is_killed(box):
    box.write("jobs.txt", "true\nexit 3\nsleep 600\n")
    box.run(f"batch jobs.txt {NOTIFY}")
    box.run("wait 1 2", status=1)
    box.run(f"batch jobs.txt {NOTIFY}")
    box.run("stop --kill 3")
    wait_until(lambda: not box.survivors())
    (facts,) = told(box)
    assert (facts["event"], facts["unsuccessful"]) == ("failed", [3, 4])
    assert facts["counts"] == {"done": 1, "failed": 1, "killed": 1}


def test_a_command_that_fails_or_hangs_changes_no_result_and_holds_nothing(box):
    job = box.run("run --notify 'echo no route; exit 7' true")
    assert "exited with status 7" in job.err
    assert "no route" in box.run("logs 1").out
    box.run("run -g 4 --single --notify 'sleep 600' true")
    box.run("wait 2")
    box.run("run -g 4 --single --max-wait 0 true")


def example(word):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/notify.md").read_text(), re.DOTALL)
    return next(block for block in blocks if word in block)


def test_the_manuals_webhook_and_mail(box):
    bodies = []

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    (box.folder / "config/inspan").mkdir(parents=True)
    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{hook.server_port}/"
        box.write("config/inspan/config.yaml", re.sub(r"https://\S+", url, example("curl")))
        box.run("run true", env={"no_proxy": "*"})
        assert "is done: true" in wait_until(lambda: bodies)[0]["message"]

    box.write("mail", '#!/bin/sh\nprintf "%s\\n" "$@" > sent; cat >> sent\n')
    box.write("config/inspan/config.yaml", example("mail -s"))
    box.run("run false", env={"PATH": f"{box.folder}:{box.env['PATH']}"}, status=1)
    assert "has failed with status 1" in box.lines("sent")[1]
