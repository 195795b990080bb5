from langscout.core.recipes import Recipe, Stage
from langscout.core.types import Example, Task
from langscout.training.recipe_data import SourceReader, TargetText, build_recipe_data

TASK = Task("pos", "token", ("A", "B"))
RECIPE = Recipe((Stage("project", 1, 0.1),))
READER = SourceReader(
    lambda name, split: [Example(("x",), ("A",))],
    lambda name: TASK.labels,
    lambda name: {3: "three", 1: "one", 2: "two"} if name == "translated" else None,
)


def test_held_out_sentences_are_removed_whatever_their_tokenization():
    target = TargetText(
        text=[("n'", "ijoro", "."), ("kept",)],
        parallel={1: "N'ijoro.", 2: "Also kept."},
        held_out=[("n", "'", "ijoro", ".")],
    )
    data = build_recipe_data(RECIPE, TASK, {"translated": 1.0}, READER, target)
    assert (data.text, data.parallel) == ([("kept",)], [("Also", "kept", ".")])
    assert data.sources[0].parallel == [("two",)]


def test_translations_are_matched_by_index():
    target = TargetText([], {1: "a", 4: "b", 3: "c"})
    data = build_recipe_data(RECIPE, TASK, {"translated": 0.5, "other": 0.5}, READER, target)
    assert [source.parallel for source in data.sources] == [[("one",), (), ("three",)], ()]
