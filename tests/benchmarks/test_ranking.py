import click

from benchmarks.commands import JOBS, SEQUENCE, UNTIMED
from benchmarks.tasks import METHOD_OPTIONS, STEP_OPTIONS, tasks
from oboa.cli import main
from oboa.ruleset.catalogue import families
from oboa.ruleset.step import STEPS
from oboa.steps.segment_methods import METHODS


def test_the_ranking_times_everything_that_is_declared():
    assert {name.split()[0] for name in STEP_OPTIONS} == set(STEPS)
    assert set(METHOD_OPTIONS) == set(METHODS)
    timed = {name.partition("(")[0] for name in tasks()}
    for family in families(None):
        kind = "feature" if family.scope == "object" else "layer"
        assert {f"{kind} {member.name}" for member in family.members} <= timed


def test_the_ranking_times_every_command_with_options_that_it_has():
    context = click.Context(main)
    assert {job.command.split()[0] for job in JOBS} | set(UNTIMED) == set(main.list_commands(context))
    for name, *words in (job.command.split() for job in JOBS):
        known = {
            flag
            for each in main.get_command(context, name).params
            for flag in each.opts + each.secondary_opts
        }
        assert {word for word in words if word.startswith("-")} <= known
    assert {name.split()[0] for name in SEQUENCE} <= set(STEPS)
