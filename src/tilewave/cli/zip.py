"""`tilewave zip`."""

import zipfile
from pathlib import Path

import click

from tilewave.errors import OutputError
from tilewave.spec.location import Location


@click.command("zip", short_help="Pack Tilewave for spark-submit --py-files.")
@click.argument("path", default="tilewave.zip", type=click.Path(dir_okay=False, path_type=Path))
def command(path: Path) -> None:
    """Write the installed Tilewave to PATH (tilewave.zip), for executors that have its dependencies.

    \b
    Example:
      tilewave zip
      spark-submit --py-files tilewave.zip jobs/submit.py job.yaml
    """
    package = Path(__file__).parent.parent
    try:
        if path.exists() and not (
            zipfile.is_zipfile(path) and zipfile.Path(path, "tilewave/version.py").exists()
        ):
            raise OutputError(f"{path}: this is some other file. Choose another path.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in sorted(package.rglob("*")):
                if "__pycache__" not in file.parts:
                    archive.write(file, file.relative_to(package.parent))
    except OSError as error:
        raise Location.parse(path).failure("write", error) from error
    click.echo(f"Wrote {path}.")
