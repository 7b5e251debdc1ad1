"""Folders, globs, loading again, and pruning."""

import os
import shutil
from datetime import date
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import B, drain, texts

from afterwit import Afterwit, InvalidInput
from afterwit.loading import origins

HELP = {
    "help/billing/refunds.md": "# Refunds\n\nRefunds take 14 days.\n",
    "help/shipping.md": "# Shipping\n\nShipping costs $6.\n",
}
REFUNDS, SHIPPING = HELP


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def ids(bank):
    return sorted(document.id for document in bank.documents())


def counts(loaded):
    return loaded.model_dump(include={"added", "changed", "unchanged", "moved"}, exclude_defaults=True)


def test_a_folder_is_loaded_as_its_owner_sees_it(bank):
    junk = ("help/.git/a.md", "help/node_modules/a/README.md", "help/~$rules.docx", "help/.draft.md")
    write(HELP | dict.fromkeys(junk, "Junk is here.") | {"help/logo.png": b"\x89PNG", "help/bad.pdf": "no"})
    os.mkfifo("help/pipe.md")
    Path("help/again.md").symlink_to("shipping.md")
    Path("help/billing/loop").symlink_to("../..")
    steps = []
    loaded = bank.retain_files("help", progress=lambda *step: steps.append(step))
    assert ids(bank) == loaded.document_ids == list(HELP)
    assert [(unread.file, "as PDF" in unread.message) for unread in loaded.unreadable] == [("help/bad.pdf", True)]
    assert (loaded.skipped, steps[-1]) == (["help/logo.png", "help/pipe.md"], (3, 3))
    document = bank.document(REFUNDS)
    assert (document.text, document.metadata) == (
        HELP[REFUNDS],
        {"source": REFUNDS, "title": "Refunds", "format": "markdown"},
    )
    [fact] = bank.facts(document_id=REFUNDS)
    assert (fact.text, fact.section, fact.mentioned_at) == ("Refunds take 14 days.", "Refunds", None)


def test_only_what_changed_is_taken_in_from_any_working_directory(bank, monkeypatch, tmp_path):
    write(HELP)
    bank.retain_files("help")
    Path("link").symlink_to("help")
    monkeypatch.chdir("help/billing")
    for path in ("..", tmp_path / "help", "../**/*.md", tmp_path / "link", [".", "../*.md", "refunds.md"]):
        loaded = bank.retain_files(path)
        assert (loaded.facts, loaded.added, loaded.changed, ids(bank)) == (0, 0, 0, list(HELP))
    write({"refunds.md": "# Refunds\n\nRefunds take 30 days.\n"})
    assert counts(bank.retain_files("..")) == {"changed": 1, "unchanged": 1}
    assert sorted(texts(bank.facts())) == ["Refunds take 30 days.", "Shipping costs $6."]
    bank.erase(document_id=SHIPPING)
    assert counts(bank.retain_files("..")) == {"added": 1, "unchanged": 1}
    assert bank.retain_files("..", tags=["shop"]).changed == 2


def test_two_folders_of_one_name_stay_apart(lite, monkeypatch):
    write(
        {"eu/help/faq.md": "Returns are free.", "us/help/faq.md": "Returns cost $5.", "us/help/tax.md": "Tax is extra."}
    )
    lite.retain_files("eu/help")
    assert lite.retain_files("us/help", prune=True).document_ids == ["us/help/faq.md", "us/help/tax.md"]
    assert ids(lite) == ["help/faq.md", "us/help/faq.md", "us/help/tax.md"]


def test_two_files_that_were_typed_alike_stay_apart(lite, monkeypatch, tmp_path):
    write({"eu/faq.md": "Returns are free.", "us/faq.md": "Returns cost $5."})
    for folder in ("eu", "us", "eu"):
        monkeypatch.chdir(tmp_path / folder)
        lite.retain_files("faq.md")
    assert ids(lite) == ["faq.md", "us/faq.md"]


@pytest.mark.parametrize("typed", ["refunds.md", "../help/billing/refunds.md", "{}/help/billing/refunds.md"])
def test_a_file_that_the_first_release_kept_is_replaced(lite, tmp_path, typed):
    write(HELP)
    lite.retain("# Refunds\n\nRefunds take 30 days.\n", document_id=typed.format(tmp_path))
    lite.retain("Pallets go by sea.", document_id="shipping.md")  # another folder's
    lite.retain_files("help")
    assert sorted(texts(lite.facts())) == ["Pallets go by sea.", "Refunds take 14 days.", "Shipping costs $6."]


def test_a_renamed_file_or_folder_keeps_its_facts(bank):
    write(HELP | {"help/old.md": "Cheques are accepted."})
    bank.retain_files("help")
    before = {fact.id for fact in bank.facts()}
    Path(SHIPPING).rename("help/delivery.md")
    assert counts(bank.retain_files("help")) == {"moved": 1, "unchanged": 2}
    assert {fact.id for fact in bank.facts()} == before
    Path("help").rename("centre")
    Path("centre/old.md").unlink()
    assert (bank.retain_files("centre").moved, bank.retain_files("centre", prune=True).pruned) == (2, ["help/old.md"])
    assert ids(bank) == ["centre/billing/refunds.md", "centre/delivery.md"]
    assert {fact.id for fact in bank.facts()} < before


def test_prune_drops_only_what_came_from_there_and_is_gone(bank):
    others = {"help/a.md": "Aa is so.", "help/b.txt": "Bb is so.", "help2/c.md": "Cc is so.", "disk/d.md": "Dd is so."}
    write(HELP | others)
    Path("help/shared").symlink_to("../disk")
    bank.retain_files(["help", "help2"])
    bank.retain("Typed by hand.", document_id="help/typed.md", metadata={"source": "help/typed.md", "format": "text"})
    bank.retain("Typed over it.", document_id="help/a.md")
    for path in (REFUNDS, "help/a.md", "help/b.txt", "help2/c.md"):
        Path(path).unlink()
    shutil.rmtree("disk")  # unmounted
    write({SHIPPING: b"\xff\xfe", "help/new.md": "New is so."})
    before = ids(bank)
    assert bank.retain_files("help/**/*.md").gone == [REFUNDS]
    assert set(before) < set(ids(bank))
    loaded = bank.retain_files("help", prune=True)
    assert (loaded.pruned, loaded.unreadable[0].file) == (["help/b.txt", REFUNDS], SHIPPING)
    assert set(before) - set(ids(bank)) == {"help/b.txt", REFUNDS}


def test_a_missing_or_empty_folder_prunes_nothing(lite):
    write(HELP)
    lite.retain_files("help")
    shutil.rmtree("help")
    with pytest.raises(InvalidInput, match="No such file"):
        lite.retain_files("help", prune=True)
    Path("help").mkdir()
    for path in ("help", "help/*.md", "gone/**/*.md"):
        with pytest.raises(InvalidInput, match="has no file"):
            lite.retain_files(path, prune=True)
    assert ids(lite) == list(HELP)


def test_a_folder_that_cannot_be_listed_is_named_and_kept(lite):
    write(HELP)
    lite.retain_files("help")
    listing = Path.iterdir

    def closed(path):
        if path.name == "billing":
            raise PermissionError(13, "Permission denied")
        return listing(path)

    with patch.object(Path, "iterdir", closed):
        loaded = lite.retain_files("help", prune=True)
    assert ([unread.file for unread in loaded.unreadable], ids(lite)) == (["help/billing"], list(HELP))


def test_an_import_is_undated_and_a_file_alone_is_said_now(lite):
    write(HELP | {"help/tax.md": "Last updated: 3 March 2024\n\nTax is extra.", "note.md": "The lift is out."})
    lite.retain_files("help")
    write({SHIPPING: "Shipping costs $7."})
    for path in (SHIPPING, "note.md"):
        lite.retain_files(path)
    said = {fact.document_id: fact.mentioned_at and fact.mentioned_at.date() for fact in lite.facts()}
    assert said.pop("note.md") == lite.document("note.md").created_at.date()
    assert said == {REFUNDS: None, SHIPPING: None, "help/tax.md": date(2024, 3, 3)}


def test_a_blocked_file_is_named_and_a_redacted_one_is_known_again(lite):
    write(HELP | {"help/ana@example.com.md": "Write to ana@example.com."})
    lite.configure(memory_defense="block")
    assert [unread.file for unread in lite.retain_files("help").unreadable] == ["help/ana@example.com.md"]
    lite.configure(memory_defense="redact")
    assert [counts(lite.retain_files("help")) for _ in range(2)] == [{"added": 1, "unchanged": 2}, {"unchanged": 3}]


def test_the_command_previews_before_it_prunes(cli):
    write(HELP | {"help/a.png": b"", "help/bad.docx": "no"})
    done = cli("retain", "--file", "help")
    assert "2 added, 1 unreadable" in done.stdout
    assert all(words in done.stderr for words in ("3 of 3 files", "help/bad.docx", ".png (1)"))
    assert cli.json("retain", "--file", SHIPPING, REFUNDS)["unchanged"] == 2  # as a shell expands a glob
    Path(REFUNDS).unlink()
    preview = cli("retain", "--file", "help", "--prune")
    assert REFUNDS in preview.stderr and "--yes" in preview.stderr
    with patch("afterwit.cli.dialogue.is_wanted", return_value=True):
        assert "Nothing was dropped" in cli("retain", "--file", "help", "--prune", input="n\n").stderr
    assert cli.json("retain", "--file", "help", "--prune", "--yes")["pruned"] == [REFUNDS]
    assert "has no file" in cli("retain", "--file", "help/*.pdf", code=2).stderr


def test_a_remote_bank_is_sent_text_and_no_caller_has_a_path_read(serve, tmp_path):
    write(HELP | {"secret.md": "Hidden."})
    http = serve()
    with Afterwit(http.url) as wit:
        remote = wit.bank("test")
        assert [counts(remote.retain_files("help")) for _ in range(2)] == [{"added": 2}, {"unchanged": 2}]
        assert [origins.file_of(origin) for origin in remote._origins()] == [tmp_path / name for name in HELP]
        remote._note_origins([{"id": SHIPPING, "place": str(tmp_path / "secret.md"), "checksum": "guess"}])
        assert origins.files_of(http.wit.bank("test")._context(), list(HELP)) == {REFUNDS: tmp_path / REFUNDS}
        Path(REFUNDS).unlink()
        assert remote.retain_files("help", prune=True).pruned == [REFUNDS]


def test_uploads(serve):
    http = serve()
    bank = http.wit.bank("test")

    def upload(*files):
        return http.post(f"{B}/files/retain", files=[("files", file) for file in files])

    reply = upload(("refunds.md", b"Refunds take 14 days."), ("bad.pdf", b"no"), ("faq.csv", b"Q,A\nPets?,No.")).json()
    assert (reply["document_ids"], reply["unreadable"][0]["file"]) == (["refunds.md", "faq.csv"], "bad.pdf")
    assert {fact.mentioned_at for fact in bank.facts()} == {None}
    upload(("refunds.md", b"Refunds take 30 days."))
    upload(("refunds.md", b"An unlike file of that name."))
    assert sorted(texts(bank.facts())) == ["An unlike file of that name.", "No.", "Refunds take 30 days."]
    assert upload(("bad.pdf", b"no")).status_code == 422


def test_the_console_takes_a_folder(serve):
    http = serve()
    http.wit.bank("default").stats()
    files = [
        ("file", (name, text.encode())) for name, text in (HELP | {"help/<b>.pdf": "no", "help/a.png": "x"}).items()
    ]
    pages = [http.post("/remember?bank=default", data={"do": "upload"}, files=files).text for _ in range(2)]
    assert "2 added" in pages[0] and "help/&lt;b&gt;.pdf" in pages[0] and "skipped: 1" in pages[0]
    assert "2 unchanged" in pages[1]
    write(HELP)
    bank = http.wit.bank("default")
    assert bank.retain_files("help").document_ids == ids(bank) == list(HELP)
    assert "2 unchanged" in http.post("/remember?bank=default", data={"do": "upload"}, files=files).text


@pytest.mark.parametrize("path", ["help", SHIPPING])
def test_a_page_saved_again_changes_only_its_changed_sentence(lite, path):
    page = "# Shipping\n\nStandard shipping costs $6. Orders over $60 ship free.\n"
    write(HELP | {SHIPPING: page})
    lite.retain_files(path)
    drain(lite)
    lite.retain("Orders over $75 ship free.")
    drain(lite)
    write({SHIPPING: page.replace("$6.", "$7.")})
    lite.retain_files(path)
    drain(lite)
    held = " ".join(texts(lite.observations(status="held")))
    assert ("$7." in held, "$75" in held, "$6" in held) == (True, True, False)
