"""`tilewave schema`."""

import json

import click


@click.command("schema", short_help="Print a JSON Schema, for completion in an editor.")
@click.argument("what", type=click.Choice(["job", "pipeline", "profile"]), default="job")
def command(what: str) -> None:
    """Print the JSON Schema of a job (the default), a pipeline or an engine profile.

    \b
    Examples:
      tilewave schema > job.schema.json
      tilewave schema pipeline > pipeline.schema.json

    \b
    Then start the YAML file with this line:
      # yaml-language-server: $schema=job.schema.json
    """
    from tilewave.insight.schema import json_schema

    click.echo(json.dumps(json_schema(what), indent=2))
