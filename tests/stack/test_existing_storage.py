import json

import pytest

from rowq_cdk import ExistingStorage


def outputs_of(stack):
    tables = ["QueuesTable", "VisibilityTable", "MessagesTable", "DedupTable"]
    return {name: f"{stack}-{name}" for name in [*tables, "Bucket", "KeyRootSecret"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_outputs_file_gives_the_storage_of_its_one_rowq_stack(tmp_path, encoding):
    by_stack, file = {"shop": {"Url": "café"}, "rowq": outputs_of("rowq")}, tmp_path / "out.json"
    file.write_text(json.dumps(by_stack, indent=2, ensure_ascii=False), encoding, newline="\r\n")
    expected = ExistingStorage.from_outputs(outputs_of("rowq"))
    assert expected.bucket == "rowq-Bucket"
    assert {ExistingStorage.from_outputs(each) for each in (file, str(file), by_stack)} == {
        expected
    }


def test_among_several_stacks_none_is_guessed():
    by_stack = {name: outputs_of(name) for name in ("staging", "production")}
    assert ExistingStorage.from_outputs(by_stack, stack="production").bucket == "production-Bucket"
    for stack in (None, "prod"):
        with pytest.raises(ValueError, match="have: staging, production"):
            ExistingStorage.from_outputs(by_stack, stack=stack)


@pytest.mark.parametrize("text", [None, "", "{", "[]"])
def test_an_unusable_file_is_named(tmp_path, text):
    if text is not None:
        (tmp_path / "out.json").write_text(text)
    with pytest.raises(ValueError, match=r"outputs file .*out\.json"):
        ExistingStorage.from_outputs(tmp_path / "out.json")
