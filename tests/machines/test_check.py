"""The check for other machines: it passes on older x86 processors, and leaves nothing out."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from minigraph.executor.commands import tree
from minigraph.executor.llvm import compiler
from minigraph.executor.routines import ROUTINES
from minigraph.executor.routines import __file__ as routines_file
from minigraph.executor.runtime.runner import Runner
from tests.fuzz import settings
from tests.machines import check
from tests.machines.cases import CASES


@pytest.mark.parametrize(("processor", "width"), [("haswell", 32), ("nehalem", 16)])
def test_narrower_vectors(processor, width):
    if not settings.can_imitate(processor):
        pytest.skip(f"this processor cannot run code for {processor}")
    command = [sys.executable, "-m", "tests.machines.check", "--processor", processor]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{processor}, {width}-byte vectors" in done.stdout


def test_the_cases_use_every_routine_and_command(monkeypatch):
    if not compiler.host().multiplies_well:
        pytest.skip("products go to BLAS on this processor")
    routines, commands, make_runner = set(), [], Runner.__init__

    def noting(name, bind):
        return lambda *given, **how: routines.add(name) or bind(*given, **how)

    def note_commands(runner, bound, threads):
        commands.extend(tree.walk(bound.commands))
        make_runner(runner, bound, threads)

    for name, routine in ROUTINES.items():
        monkeypatch.setitem(ROUTINES, name, routine._replace(bind=noting(name, routine.bind)))
    monkeypatch.setattr(Runner, "__init__", note_commands)
    with check.on_several_threads():
        for case in CASES.values():
            check.compare(case)
        check.profile_a_loop()
        check.write_to_an_argument()

    assert routines == set(ROUTINES)
    assert set(map(type, commands)) == set(tree.Command.__subclasses__())
    assert any(isinstance(each, tree.For) and each.scratch for each in commands)
    launches = (each.kernel for each in commands if isinstance(each, tree.Launch))
    written = {each.args[0].__name__ for each in launches if each.func is compiler.routine}
    sources = "".join(path.read_text() for path in Path(routines_file).parent.glob("*.py"))
    assert written == set(re.findall(r"\w+_text\b", sources))


def test_a_wrong_result_is_a_fault(monkeypatch, capsys):
    monkeypatch.setitem(CASES, "strides", CASES["strides"]._replace(plain=lambda x: x[:, ::2]))
    assert check.count_faults("strides") == 1
    assert "1 checks, 1 with a fault" in capsys.readouterr().out
