"""`rowq completion`"""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a script that completes commands, options and queues.

    \b
    bash, zsh:  eval "$(rowq completion bash)"
    fish:       rowq completion fish | source
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "rowq", "_ROWQ_COMPLETE", f"{shell}_source")
