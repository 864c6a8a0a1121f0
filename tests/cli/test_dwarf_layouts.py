"""Every way in which DWARF describes a type gives the values that the source has, in both byte orders."""
import pytest

from process_support import build, core_for
from support import rows

BUILDS = [(compiler, [f"-gdwarf-{version}"]) for compiler in ("gcc", "clang", "mips-linux-gnu-gcc")
          for version in (2, 3, 4, 5)]
BUILDS += [("gcc", ["-gdwarf-2", "-gstrict-dwarf"]), ("gcc", ["-gdwarf-4", "-fdebug-types-section"]),
           ("gcc", ["-gdwarf-5", "-fdebug-types-section"]), ("gcc", ["-gdwarf64"]), ("aarch64-linux-gnu-gcc", [])]


@pytest.mark.parametrize("compiler, flags", BUILDS, ids=lambda part: "".join(part))
def test_values_are_the_sources(tmp_path, compiler, flags):
    twin = build(tmp_path / "twin.o", "layouts.c", "-c", "-DTWIN", *flags, compiler=compiler)
    core = core_for(build(tmp_path / "layouts", "layouts.c", "-no-pie", "-fno-pie", twin, *flags, compiler=compiler))

    def printed(expression):
        return rows(core, "print", expression)[0]

    assert printed("bits")["value"] == {
        "first": 5, "second": -3, "third": -60000, "flag": True, "huge": -400000000000, "level": "LOW"}
    assert printed("straddling")["value"] == {"lead": 9, "across": -123456789, "tail": 8000}
    assert printed("node.grid")["value"] == [[1, 2, 3], [4, 5, -6]]
    assert printed("node.letter + LOW + (wide == WIDE && wide > 0)")["value"] == ord("A") - 3 + 1
    assert printed("node.visit")["type"] == "int (*)(struct node *, ...)"
    assert printed("shared_name")["value"] == [7, 8]
