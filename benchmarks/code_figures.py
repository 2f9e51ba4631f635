"""Print the size and the density of Python source code.

python benchmarks/code_figures.py surespan training export eval serving
"""

import ast
import re
import statistics
import sys
from pathlib import Path

_ARGUMENTS = re.compile(r"^\s*(Args:|Parameters\b|:param )", re.MULTILINE)
Function = ast.FunctionDef | ast.AsyncFunctionDef
_DENSE_FORMS = {
    "conditional expressions": ast.IfExp,
    "comprehensions": ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp,
    ":=": ast.NamedExpr,
}


def code_lines(source: str, tree: ast.Module) -> int:
    """Count the lines that are not blank, a comment or a docstring."""
    lines = dict(enumerate(source.splitlines(), start=1))
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            for number in range(node.lineno, (node.end_lineno or 0) + 1):
                lines[number] = ""
    return sum(line.strip()[:1] not in ("", "#") for line in lines.values())


def imports_inside(functions: list[Function]) -> int:
    """Count the import statements in functions. One in a nested function counts once."""
    imports = set()
    for function in functions:
        for node in ast.walk(function):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imports.add(node)
    return len(imports)


def main(folders: list[str]) -> None:
    paths: set[Path] = set()
    for folder in folders:
        paths.update(path.resolve() for path in Path(folder).rglob("*.py"))
    sources = [path.read_text(encoding="utf-8") for path in paths]
    trees = [ast.parse(source) for source in sources]
    nodes: list[ast.AST] = []
    for tree in trees:
        nodes.extend(ast.walk(tree))
    functions = [node for node in nodes if isinstance(node, Function)]
    sizes = [len(source.splitlines()) for source in sources]
    lengths = [(function.end_lineno or 0) - function.lineno + 1 for function in functions]
    documented = [f for f in functions if _ARGUMENTS.search(ast.get_docstring(f) or "")]

    print(f"files: {len(paths)}")
    print(f"lines: {sum(sizes)}")
    print(f"lines of code: {sum(map(code_lines, sources, trees))}")
    print(f"median file, lines: {statistics.median(sizes):g}")
    print(f"median function, lines: {statistics.median(lengths):g}")
    for name, kind in _DENSE_FORMS.items():
        count = sum(isinstance(node, kind) for node in nodes)
        print(f"{name} in 1,000 lines: {1000 * count / sum(sizes):.1f}")
    print(f"functions whose arguments are documented: {len(documented) / len(functions):.0%}")
    print(f"imports inside functions: {imports_inside(functions)}")


if __name__ == "__main__":
    main(sys.argv[1:])
