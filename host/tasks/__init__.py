"""The tasks. A new one is a subclass of Task, and a line here."""

from host.data.loading import Source
from host.data.options import DataOptions
from host.records.errors import InputError
from host.tasks.classify import Classify
from host.tasks.detect import Detect
from host.tasks.regress import Regress
from host.tasks.task import Task

# Unless the user names one, the first that claims the data has it.
TASKS: dict[str, Task] = {
    task.name: task
    for task in (
        Detect(),
        Regress(),
        Classify(),
    )
}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise InputError(f"there is no task {name!r}; this evoboard has {', '.join(TASKS)}")
    return TASKS[name]


def choose_task(source: Source, options: DataOptions) -> Task:
    if options.task:
        return task_named(options.task)
    return next(task for task in TASKS.values() if task.claims(source, options))
