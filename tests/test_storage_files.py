"""Model files: their layout, damage, limits, and saving that is all or nothing."""

import gzip
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import attrs
import pytest

import puretree as pt
from tests.stored.models import HERE

TREE, FOREST = HERE / "v1-tree.json", HERE / "v1-forest.json"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")


def run(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    threads = {"OPENBLAS_NUM_THREADS": "1"}  # each would reserve memory
    return subprocess.run(
        command, cwd=HERE.parents[1], env=os.environ | threads, capture_output=True, text=True
    )


def test_an_edit_changes_one_line(tmp_path):
    tree, path = pt.load(TREE), tmp_path / "edited.json"
    where = next(path for path, node in pt.nodes(tree) if isinstance(node, pt.Leaf))
    pt.save(pt.replace_at(tree, where, pt.Leaf((0.5, 0.25, 0.25))), path)
    pt.save(tree, tmp_path / "before.json")
    before = (tmp_path / "before.json").read_bytes()
    pairs = zip(before.splitlines(), path.read_bytes().splitlines(), strict=True)
    assert sum(a != b for a, b in pairs) == 1


def test_a_member_takes_one_line_and_repeats_no_features():
    lines = [line for line in FOREST.read_text("utf-8").splitlines() if '"nodes"' in line]
    assert [sorted(json.loads(line.rstrip(","))) for line in lines] == 2 * [
        ["criterion", "custom_value", "nodes", "type"]
    ]


def test_compression_is_ordinary_and_repeatable(tmp_path):
    for name in ("a.json.gz", "b.json.gz"):
        pt.save(pt.load(TREE), str(tmp_path / name))
    packed = (tmp_path / "a.json.gz").read_bytes()
    assert packed == (tmp_path / "b.json.gz").read_bytes()
    assert json.loads(gzip.decompress(packed)) == json.loads(TREE.read_bytes()) | {"version": 4}


@pytest.mark.parametrize("source", [TREE, HERE / "v1-logit-sum.json"], ids=lambda path: path.name)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_another_tool_is_the_same_model(source, encoding, tmp_path):
    def as_javascript_would(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    data = json.loads(source.read_bytes(), parse_float=as_javascript_would)
    text = json.dumps(data, indent="\t", sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "m.json").write_bytes(text.encode(encoding))
    assert pt.load(tmp_path / "m.json") == pt.load(source)


@pytest.mark.parametrize("name", ["m.json", "m.json.gz"])
def test_a_file_cut_short_anywhere_is_refused(name, tmp_path):
    pt.save(pt.load(TREE), tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for size in range(0, len(whole) - 1, 23):
        (tmp_path / name).write_bytes(whole[:size])
        with pytest.raises(pt.FormatError, match=f"{name}: The file is cut short"):
            pt.load(tmp_path / name)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 1,', b'"version": 1', "line 4 column 2"),
        (b'"version": 1,', b'"version": 1, "version": 1,', "version, a second time"),
        (b'"rows": 24', b'"rows": ' + b"9" * 5000, "damaged"),
        (b'"weight": 24.0', b'"weight": Infinity', r"nodes\[0\].weight is inf"),
        (b'"gini"', b"[" * 10**6, "nests"),
        (b'"gini"', b'"\xff"', "position"),
    ],
    ids=["comma", "repeated key", "long integer", "infinity", "nesting", "encoding"],
)
def test_damaged_text_is_refused(old, new, message, tmp_path):
    (tmp_path / "m.json").write_bytes(TREE.read_bytes().replace(old, new))
    with pytest.raises(pt.FormatError, match=message):
        pt.load(tmp_path / "m.json")


@pytest.mark.parametrize("name", ["m.json", "m.json.gz"])
def test_max_bytes_counts_the_text(name, tmp_path):
    tree = pt.load(TREE)
    pt.save(tree, tmp_path / name)
    size = len(TREE.read_text("utf-8").encode())
    assert pt.load(tmp_path / name, max_bytes=size) == tree
    with pytest.raises(pt.FormatError, match="max_bytes"):
        pt.load(tmp_path / name, max_bytes=size - 1)


def test_the_most_repetitive_model_still_loads_compressed(tmp_path):
    tree = attrs.evolve(pt.load(TREE), criterion="0.0," * 5_000_000)
    pt.save(tree, tmp_path / "m.json.gz")
    assert pt.load(tmp_path / "m.json.gz") == tree


CAPPED = """
import resource, sys
import puretree as pt
resource.setrlimit(resource.RLIMIT_AS, (500 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        pt.load(path)
    except pt.FormatError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_files_past_the_limit_are_refused_within_little_memory_and_time(tmp_path):
    (tmp_path / "packed.json.gz").write_bytes(
        gzip.compress(b"[]," * 2**18) * 1000
    )  # 786 MB of text
    with (tmp_path / "sparse.json").open("wb") as file:
        file.truncate(2**31 + 1)
    done = run(CAPPED, *tmp_path.iterdir())
    assert done.stdout.count("more than the limit") == 2, done.stderr


def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    pt.save(pt.load(TREE), tmp_path / "m.json")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        pt.save(pt.load(FOREST), tmp_path / "m.json")
    assert [pt.load(path) for path in tmp_path.iterdir()] == [pt.load(TREE)]


KILLED = """
import resource, signal, sys
import puretree as pt
model = pt.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
pt.save(model, sys.argv[2])
"""


@posix
def test_a_save_killed_halfway_leaves_the_earlier_file(tmp_path):
    pt.save(pt.load(TREE), tmp_path / "m.json")
    assert run(KILLED, FOREST, tmp_path / "m.json").returncode < 0
    assert pt.load(tmp_path / "m.json") == pt.load(TREE)


@posix
def test_saving_again_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    pt.save(pt.load(TREE), link)
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
    assert pt.load(real) == pt.load(TREE)


def test_a_read_only_file_is_not_replaced(tmp_path):
    pt.save(pt.load(TREE), tmp_path / "m.json")
    (tmp_path / "m.json").chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        pt.save(pt.load(FOREST), tmp_path / "m.json")
    assert [pt.load(path) for path in tmp_path.iterdir()] == [pt.load(TREE)]


@posix
@pytest.mark.parametrize(("name", "pack"), [("m.json", bytes), ("m.json.gz", gzip.compress)])
def test_a_model_loads_from_a_pipe_within_the_same_limit(name, pack, tmp_path):
    os.mkfifo(tmp_path / name)
    with ThreadPoolExecutor(1) as writer:
        writer.submit((tmp_path / name).write_bytes, pack(TREE.read_bytes()))
        assert pt.load(tmp_path / name) == pt.load(TREE)
        writer.submit((tmp_path / name).write_bytes, pack(TREE.read_bytes()))
        with pytest.raises(pt.FormatError, match="max_bytes"):
            pt.load(tmp_path / name, max_bytes=100)


def test_a_wrong_path_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        pt.save(pt.load(TREE), tmp_path / "absent" / "m.json")
    with pytest.raises(ValueError, match="is a folder"):
        pt.save(pt.load(TREE), tmp_path)
    with pytest.raises(TypeError, match="from_data"):
        pt.load({})
