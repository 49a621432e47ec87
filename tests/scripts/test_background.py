"""However ./run ends, nothing that it started goes on."""

import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
# The job's child and grandchild hold descriptor 3, so the output ends only when they have.
START = """
set -euo pipefail
source scripts/setup.sh
source scripts/background.sh
build=$1 cache=$1
exec 3>&1
slow() { sleep 100 & (sleep 100; true); }
in_background slow slow
"""


class Background(unittest.TestCase):
    def start(self, rest):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        command = ["bash", "-c", START + rest, "run", folder]
        return subprocess.Popen(
            command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def test_a_failure_in_the_foreground(self):
        for failure in ["false", "fail on purpose"]:
            run = self.start(failure)
            run.communicate(timeout=30)
            self.assertEqual(run.returncode, 1)

    def test_a_failure_in_the_background_is_shown(self):
        run = self.start("in_background quick ls nowhere; finish_background quick")
        output, _ = run.communicate(timeout=30)
        self.assertRegex(output, r"(?s)nowhere.*the step 'quick' failed")

    def test_a_signal(self):
        # Under nohup the script would inherit an ignored SIGHUP, which bash cannot trap.
        self.addCleanup(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_DFL))
        for number in [signal.SIGTERM, signal.SIGHUP]:
            run = self.start("echo started; finish_background slow")
            self.assertEqual(run.stdout.readline(), "started\n")
            run.send_signal(number)
            run.communicate(timeout=30)
            self.assertEqual(run.returncode, -number)

    def test_an_installation_is_not_cut_short(self):
        run = self.start("""
            install() { in_turn sh -c 'touch "$0/begun"; sleep 1; echo installed >&3' "$cache"; }
            in_background install install
            until [[ -f $cache/begun ]]; do sleep 0.01; done
            false""")
        self.assertIn("installed", run.communicate(timeout=30)[0])
