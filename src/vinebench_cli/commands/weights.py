"""`vinebench weights`."""

from typing import Annotated

import typer

from vinebench_cli.options import DEFAULT_STORE, StoreOption


def weights(
    study: Annotated[str, typer.Argument(help="A study file, or the name of a preset.")],
    store: StoreOption = DEFAULT_STORE,
    models: Annotated[str | None, typer.Option(help="As architecture:backbone, separated by commas.")] = None,
) -> None:
    """Put a study's pretrained weights in a store, for machines without internet."""
    from vinebench.store import open_store
    from vinebench.study.study_file import find_study, load_study
    from vinebench.text import counted
    from vinebench_trainer.driver.preflight import store_weights

    target = open_store(store)
    stored, left_out = store_weights(load_study(find_study(study)).overridden(models=models), target)
    for name in stored:
        print(name)
    print(f"{target.url} has the study's weights for {counted(len(stored), 'backbone')}.")
    for name in left_out:
        print(f"Left out {name}: it uses none of timm's safetensors files, and fetches any weights itself.")
