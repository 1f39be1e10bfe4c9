import csv
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import attrs
import pooch
import pytest

from rulewright.errors import ConfigError
from rulewright.sources import DataUnavailable
from rulewright_datasets import uci
from rulewright_datasets.uci import Uci

PINNED = dict(uci.catalogue())
TINY = b"@relation t\n@attribute size numeric\n@attribute class {a,b}\n@data\n1,a\n2,b\n"


class Mirror(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests = {}, []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path[1:])
        self.send_response(404 if content is None else 200)
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *arguments):
        pass


def point_at(monkeypatch, port, checksum=None):
    listings = {
        name: attrs.evolve(listing, url=f"http://127.0.0.1:{port}/{name}", sha256=checksum or listing.sha256)
        for name, listing in PINNED.items()
    }
    monkeypatch.setattr(uci, "catalogue", lambda: listings)


@pytest.fixture(autouse=True)
def mirror(monkeypatch, tmp_path):
    """In every test, all addresses lead to a loopback server and the cache starts empty."""
    monkeypatch.delenv("RULEWRIGHT_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache" / name)
    monkeypatch.setattr(uci, "_unreachable", {})
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_at(monkeypatch, server.server_port)
        yield server
        server.shutdown()


def test_groups():
    sizes = [len(Uci(group=group).members()) for group in ("meta27", "test10", "all")]
    assert sizes == [27, 10, 37]
    assert Uci(name="test10").members() == Uci(group="test10").members()
    assert Uci(name="zoo").members() == [Uci(name="zoo")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either a name or a group"),
        ({"name": "zoo", "group": "all"}, "either a name or a group"),
        ({"name": "diabetis"}, "Did you mean 'diabetes'"),
        ({"group": "test"}, "Did you mean 'test10'"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(ConfigError, match=message):
        Uci(**settings)


def test_all_sets_agree_with_the_manifest(shared, mirror):
    manifest = list(csv.DictReader((shared / "uci" / "MANIFEST.csv").read_text("utf-8").splitlines()))
    assert [row["name"] for row in manifest] == list(PINNED)
    for row in manifest:
        listing = PINNED[row["name"]]
        assert listing.group == row["group"]
        if row["download_url"]:
            assert (listing.url, listing.sha256) == (row["download_url"], row["download_sha256"])
        dataset = Uci(name=listing.name, data_dir=shared / "uci").load(0)
        found = len(dataset), len(dataset.attributes) + (listing.name == "zoo"), len(set(dataset.labels))
        assert found == (int(row["rows"]), int(row["attributes"]), int(row["classes"]))
        assert len(dataset.classes) == int(row["classes_declared"])
    assert mirror.requests == []


def test_every_set_downloads_as_the_data_of_its_local_file(shared, mirror):
    files = [*(shared / "uci").glob("*.arff"), *shared.glob("uci/originals/*"), *shared.glob("uci-sources/*")]
    by_checksum = {hashlib.sha256(content := file.read_bytes()).hexdigest(): content for file in files}
    for name, listing in PINNED.items():
        mirror.files[name] = by_checksum[listing.sha256]
        downloaded = Uci(name=name).load(0)
        assert downloaded.name == name
        assert downloaded.checksum() == Uci(name=name, data_dir=shared / "uci").load(0).checksum(), name
    assert len(mirror.requests) == 35  # glass2 and vote-1 come from the cache
    for row in csv.DictReader((shared / "uci-sources/ADDRESSES.csv").read_text("utf-8").splitlines()):
        assert PINNED[row["name"]].url.endswith("/{repository}/{commit}/{path}".format(**row))


def test_downloads_are_cached_and_a_damaged_cache_is_renewed(mirror, monkeypatch, tmp_path):
    point_at(monkeypatch, mirror.server_port, hashlib.sha256(TINY).hexdigest())
    mirror.files["iris"] = TINY
    assert [len(Uci(name="iris").load(0)) for _ in range(2)] == [2, 2]
    assert len(mirror.requests) == 1
    next(tmp_path.rglob("iris.arff")).write_bytes(TINY[:-4])
    assert len(Uci(name="iris").load(0)) == 2


def test_data_dir_comes_before_the_environment(monkeypatch, tmp_path):
    for folder, content in [("flag", TINY), ("environment", TINY + b"3,a\n")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "iris.arff").write_bytes(content)
    monkeypatch.setenv("RULEWRIGHT_DATA", str(tmp_path / "environment"))
    assert len(Uci(name="iris", data_dir=tmp_path / "flag").load(0)) == 2
    assert len(Uci(name="iris", data_dir=tmp_path).load(0)) == 3


def test_a_wrong_download_is_refused_and_not_kept(mirror, tmp_path):
    mirror.files["iris"] = TINY
    with pytest.raises(DataUnavailable, match="pinned checksum"):
        Uci(name="iris").load(0)
    with pytest.raises(DataUnavailable, match=r"/zoo: the source has gone.* 404\. Put zoo\.arff.*--data-dir"):
        Uci(name="zoo").load(0)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_silent_host_is_waited_for_only_once(monkeypatch):
    monkeypatch.setattr(uci, "_SILENCE_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        point_at(monkeypatch, silent.getsockname()[1])
        for member in Uci(group="test10").members():
            with pytest.raises(DataUnavailable, match=r"cannot be reached.*--data-dir"):
                member.load(0)
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_the_docs_credit_every_set(root):
    page = (root / "docs" / "data-sets.md").read_text("utf-8")
    assert [name for name, listing in PINNED.items() if listing.credit not in page] == []
