"""Our headers and libraries beside MPICH's, which has both ABIs."""

import re
from pathlib import Path

import pytest

from harness import job
from harness.needs import cached

LAYOUTS = [
    *(
        f"sizeof(MPI_{name})"
        for name in ("Aint", "Count", "Offset", "Status", "Comm", "File", "Request", "T_enum")
    ),
    *(f"offsetof(MPI_Status, MPI_{field})" for field in ("SOURCE", "TAG", "ERROR")),
    "_Alignof(MPI_Status)",
]
# What MPICH's headers have beyond the standard, or only to guard themselves.
NOT_CONSTANTS = re.compile(
    r"MPI_(\w*INCLUDED|H_ABI|FILE_DEFINED|AINT_FMT_\w+|ABI_[A-Z][a-z]\w+|T_\w+_INVALID(?<!ERR_INVALID))"
)
# In MPICH's ABI these are addresses in the library.
VARIABLES = re.compile(r"MPI_\w*DUP_FN|MPI_UNWEIGHTED|MPI_WEIGHTS_EMPTY|MPI_T_PVAR_ALL_HANDLES")
# We add the `const` that the standard never did.
OLDER_THAN_CONST = re.compile(r"P?MPI_(Address|Type_hindexed|Type_struct)")


@pytest.fixture
def reference(abi):
    return cached("mpich-wheel/include") / abi.reference


def preprocessed(header, *flags):
    return job.run("cc", "-E", "-P", *flags, "-I", header.parent, header).stdout


def constants(header):
    macros = re.findall(r"#define (MPI_[A-Z0-9_]+) ", preprocessed(header, "-dM"))
    enumerations = " ".join(re.findall(r"\benum(?! QMPI)[\w\s]*\{[^}]*\}", preprocessed(header)))
    names = {*macros, *re.findall(r"\bMPI_[A-Z0-9_]+\b", enumerations)}
    return {name for name in names if not NOT_CONSTANTS.fullmatch(name)}


def values(header, expressions, folder):
    lines = "".join(f'printf("%ld\\n", (long)({expression}));' for expression in expressions)
    source = f'#include <stddef.h>\n#include <stdio.h>\n#include "{header}"\nint main(void) {{ {lines} }}'
    job.run("cc", "-I", header.parent, "-o", folder / "values", "-x", "c", "-", input=source)
    return dict(zip(expressions, job.run(folder / "values").stdout.split(), strict=True))


def prototypes(header):
    return {
        name: whole for whole, name in re.findall(r"(?m)^(\w+ (P?MPI_\w+)\([^;]*;)", preprocessed(header))
    }


def exports(library):
    return {line.split()[-1] for line in job.run("nm", "-D", "--defined-only", library).stdout.splitlines()}


def test_constants_and_layouts_are_those_of_the_reference(abi, reference, tmp_path):
    names = constants(reference)
    assert len(names) > 350
    assert names - constants(abi.header) == set()
    compared = [
        name for name in sorted(names) if abi.reference == "mpi_abi.h" or not VARIABLES.fullmatch(name)
    ]
    assert values(abi.header, compared + LAYOUTS, tmp_path) == values(reference, compared + LAYOUTS, tmp_path)


def test_every_function_is_declared_and_exported(abi, reference):
    standard = set(prototypes(reference)) - {"MPI_DUP_FN"}
    assert len(standard) > 2 * 660
    assert standard - exports(abi.library) == set()
    assert standard - set(prototypes(abi.header)) == set()


def test_prototypes_agree_with_the_reference(abi, reference):
    # A declaration that differs from an earlier one does not compile.
    ours = "\n".join(
        whole for name, whole in prototypes(abi.header).items() if not OLDER_THAN_CONST.fullmatch(name)
    )
    ours = re.sub(r"\b(P?MPI_\w+_(?:c2f|f2c))\(", r"(\1)(", ours)
    ours = re.sub(r"MPI_Status( \*f08_status)", r"MPI_F08_status\1", ours)
    job.run(
        "cc",
        "-fsyntax-only",
        "-w",
        "-I",
        reference.parent,
        "-x",
        "c",
        "-",
        input=f'#include "{reference}"\n{ours}',
    )


def test_nothing_else_is_exported(abi):
    assert {name for name in exports(abi.library) if not re.match("P?MPI", name)} == set()


@pytest.mark.parametrize("language", [("-x", "c", "-std=c99"), ("-x", "c++", "-std=c++11")], ids=["c", "c++"])
def test_the_header_draws_no_warning(abi, language):
    job.run("cc", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", *language, abi.header)


def test_every_function_is_called_by_some_test(abi, reference):
    sources = [path for path in Path(__file__).parents[1].rglob("*.c") if "mpi" in path.read_text().lower()]
    text = "".join(job.run(abi.compiler, "-E", "-P", "-w", path, status=None).stdout for path in sources)
    bodies = re.sub(r"(?m)^\w+ P?MPI_\w+\([^;{]*;", "", text)
    standard = {name for name in prototypes(reference) if name.startswith("MPI_")} - {"MPI_DUP_FN"}
    assert standard - set(re.findall(r"\bMPI_\w+", bodies)) == set()
