"""The man page and the shell completions, held against the program."""
import os
import re
import shutil
import subprocess

import pytest

from support import PROGRAM, ROOT, run

COMPLETIONS = ROOT / "contrib/completions"
ENVIRONMENT = {**os.environ, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}


def options_in(text):
    return set(re.findall(r"--[a-z][-a-z]*", text))


def need(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


def test_the_man_page_has_every_option():
    need("man")
    page = subprocess.run(["man", "--warnings", "--nh", "-l", ROOT / "docs/inquest.1"], capture_output=True, text=True)
    assert page.stderr == "" and options_in(page.stdout) == options_in(run("--help").stdout) | {"--known"}


@pytest.mark.parametrize("line, offered", [
    ("--sy", ["--symbols", "--sysroot"]),
    ("-f j", ["json"]),
    ("tri", ["triage"]),
    ("vmc", ["vmcore"]),
    ("triage --kn", ["--known"]),
    ("triage -f ju", ["junit"]),
    ("vmcore dent", ["dentries"]),
    ("--elf vmlinux vmcore dent", ["dentries"]),
    ("--live memi", ["meminfo"]),
    ("vmcore bt --cr", ["--crashed"]),
    ("vmcore --elf dent", []),
])
def test_bash(tmp_path, line, offered):
    (tmp_path / "vmcore").touch()
    script = f"""source {COMPLETIONS}/inquest.bash; COMP_WORDS=(inquest {line}); COMP_CWORD={len(line.split())}
                 _inquest inquest "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], cwd=tmp_path, env=ENVIRONMENT, text=True).split() == offered


# Types a line and a tab into a real zsh, which then prints what the line has become.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; echo rea''dy"
zpty -r shell text '*ready*'
zpty -w shell "inquest $2"$'\t\C-a'"print -r -- DO''NE "$'\C-e'" EN''D"
zpty -r shell text '*DONE*END*'
print -r -- $text
"""


@pytest.mark.parametrize("line, completed", [("--symb", "--symbols"), ("vmcore dentr", "vmcore dentries"),
                                             ("--live memi", "--live meminfo"), ("triage --kn", "triage --known")])
def test_zsh(line, completed):
    need("zsh")
    shown = subprocess.check_output(["zsh", "-fc", ZSH, "zsh", COMPLETIONS, line], env=ENVIRONMENT, text=True,
                                    timeout=120)
    assert f"DONE inquest {completed} END" in shown


def test_zsh_knows_every_option():
    assert options_in(run("--help").stdout) <= options_in((COMPLETIONS / "_inquest").read_text())
