"""The bundled llama.cpp has no AMX code, also when it is compiled for a CPU that has AMX."""

import json
import os
import platform
import shlex
import subprocess
import unittest
from pathlib import Path


class WithoutAmx(unittest.TestCase):
    def setUp(self):
        path = Path(os.environ.get("LLAMA_PREFIX", "")) / "build" / "compile_commands.json"
        if platform.machine() != "x86_64" or not path.exists():
            reason = "it needs x86-64, and the bundled llama.cpp in LLAMA_PREFIX"
            self.assertFalse(os.environ.get("CI"), f"skipped in CI: {reason}")
            self.skipTest(reason)
        entries = json.loads(path.read_text())
        self.commands = {e["file"]: shlex.split(e["command"]) for e in entries}

    def for_sapphire_rapids(self, command, *options):
        """What a source's own command prints where -march=native finds AMX."""
        output = command.index("-o")
        command = [*command[:output], *command[output + 2 :], *options, "-o", "-"]
        command[command.index("-march=native")] = "-march=sapphirerapids"
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def test_no_source_sees_amx_and_all_keep_avx512(self):
        native = [command for command in self.commands.values() if "-march=native" in command]
        self.assertGreater(len(native), 10)
        for command in native:
            source = command[command.index("-c") + 1]
            with self.subTest(source):
                macros = self.for_sapphire_rapids(command, "-E", "-dM")
                self.assertNotIn("#define __AMX_", macros)
                self.assertIn("#define __AVX512VNNI__", macros)

    def test_the_kernels_that_died_are_gone(self):
        [command] = [c for file, c in self.commands.items() if file.endswith("amx/mmq.cpp")]
        self.assertNotIn("tilezero", self.for_sapphire_rapids(command, "-S"))
        unguarded = [word for word in command if not word.startswith("-mno-amx")]
        self.assertIn("tilezero", self.for_sapphire_rapids(unguarded, "-S", "-O0"))
