"""Execute the notebooks, and fail on an error or on a solution that is not marked right."""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

HERE = Path(__file__).resolve().parent
CELL_SECONDS = 180  # the slowest cell takes a few; this only ends a hang
WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(notebook: NotebookNode) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # With no folders to look in, the only kernel is that of the running interpreter.
        manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if sys.platform != "win32":  # files in place of ports, which parallel runs fight over
            manager.transport, manager.ip = "ipc", str(Path(folder, "kernel"))
        client = NotebookClient(notebook, manager, timeout=CELL_SECONDS, record_timing=False)
        client.execute(cwd=folder, cleanup_kc=True)


def exercises(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if "exercise" in cell.metadata.get("tags", ())]


def faults(path: Path, notebook: NotebookNode) -> Iterator[str]:
    is_solution = path.parent.name == "solutions"
    expected = "Right." if is_solution else "Not answered yet."
    for number, cell in enumerate(exercises(notebook), start=1):
        results = [each for each in cell.outputs if each.output_type == "execute_result"]
        mark = results[-1].data["text/plain"] if results else "no mark"
        if not mark.startswith(expected):
            yield f"exercise {number} should say {expected!r}, but says: {mark}"
    for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
        for link in re.findall(r"\]\(([^):#]+)[)#]", cell.source):
            target = (path.parent / link).resolve()
            # Jupyter serves nothing above the folder that it was started in.
            if not (target.is_file() and target.is_relative_to(HERE)):
                yield f"the link to {link} is dead under `jupyter lab notebooks`"
    other = (path.parent.parent if is_solution else path.parent / "solutions") / path.name
    count = len(exercises(nbformat.read(other, as_version=4))) if other.is_file() else 0
    if count != len(exercises(notebook)):
        yield "the lesson and its solutions differ in their number of exercises"


def write(path: Path, notebook: NotebookNode) -> None:
    """Save what a repository page can show, and nothing that belongs to this run or machine."""
    notebook.metadata.language_info = {"name": "python"}
    notebook.metadata.pop("widgets", None)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        kept: list[NotebookNode] = []
        for output in (each for each in cell.outputs if WIDGET not in each.get("data", ())):
            if output.get("name") == "stderr":
                print(f"{path.name} warns, which is not saved: {output.text}", file=sys.stderr)
            elif output.output_type == "stream" and kept and kept[-1].output_type == "stream":
                kept[-1].text += output.text  # where a stream is cut depends on timing
            else:
                kept.append(output)
        cell.outputs = kept
    nbformat.write(notebook, path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="by default, every notebook")
    parser.add_argument("--write", action="store_true", help="save the outputs in the notebooks")
    options = parser.parse_args()
    paths = options.paths or [
        *sorted(HERE.glob("*.ipynb")),
        *sorted(HERE.glob("solutions/*.ipynb")),
    ]
    for missing in (path for path in paths if not path.is_file()):
        parser.error(f"there is no file {missing}")
    failures = 0
    for path in map(Path.resolve, paths):
        notebook = nbformat.read(path, as_version=4)
        try:
            execute(notebook)
            found = list(faults(path, notebook))
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            found = [str(error)]
        if options.write and not found:
            write(path, notebook)
        print("FAILED" if found else "ok    ", f"{path.parent.name}/{path.name}", flush=True)
        for fault in found:
            print(fault)
        failures += bool(found)
    return int(failures > 0 or not paths)


if __name__ == "__main__":
    sys.exit(main())
