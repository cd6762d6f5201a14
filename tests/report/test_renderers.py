import random

import pytest
from markdown_it import MarkdownIt

from harness.report.document import (
    Annotation,
    Appendix,
    BulletList,
    Collapsed,
    Command,
    Image,
    Note,
    Number,
    Paragraph,
    Section,
    SectionLink,
    Statistic,
    StatisticRow,
    Strong,
    Table,
    Tag,
)
from harness.report.markdown import render_appendices, render_markdown
from harness.report.terminal import render_lines

PARSER = MarkdownIt().enable(["table", "strikethrough"])
USER_TEXTS = [
    *("a|b", "<img src=x>", "![x](y)", "**b** _i_ `c`", "# $x$ ~~y~~", "a\\", "&lt;"),
    *("- a", "+ a", "---", "1. a", "12)", "> a", "[a]: b", "___"),
]
CONTAINERS = {
    "cell": lambda text: Table(["h"], [[text]]),
    "paragraph": Paragraph,
    "item": lambda text: BulletList([text]),
    "heading": lambda text: Section(text, [Command("ls")]),
}
DOCUMENT = Section(
    "Title",
    [
        Note("Careful."),
        Paragraph(("Use ", Strong("a_b"), ". See ", SectionLink("details", "The details"), ".")),
        BulletList([]),
        Section(
            "The details",
            [
                Table(["Name", "N"], [[("long name", Annotation("id")), "1"]]),
                Collapsed("<more>", [BulletList(["x", "y"])]),
                Image(description="A plot", path="figures/a.png", png=b""),
                StatisticRow([Statistic("Recall", "5%", ["1 of 20"])]),
                Appendix("All rows", [Paragraph("long")], preview=[Paragraph("short")]),
                Section("Empty", [BulletList([])]),
            ],
        ),
    ],
)


def assert_stays_text(create_block, text):
    tokens = PARSER.parse(render_markdown([create_block(text)]))
    plain_tokens = PARSER.parse(render_markdown([create_block("plain")]))
    assert [token.type for token in tokens] == [token.type for token in plain_tokens], text
    inline = [token for token in tokens if token.type == "inline"][-1]
    assert [(part.type, part.content) for part in inline.children] == [("text", " ".join(text.split()))]


@pytest.mark.parametrize("container", CONTAINERS)
def test_render_markdown_keeps_user_text_as_text(container):
    rng = random.Random(0)
    random_texts = ["".join(rng.choices("a1 .-+=*_`|\\<>&#![]():~\n", k=5)) for _ in range(300)]
    for text in filter(str.strip, [*USER_TEXTS, *random_texts]):
        assert_stays_text(CONTAINERS[container], text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@team #12", "@\u2060team \\#12"),
        (":smile: :100:", "\\:smile: \\:100:"),
        ("http://a www.b", "http\\://a www\\.b"),
        ("22:17:00", "22:17:00"),
    ],
)
def test_render_markdown_disables_github_links(text, expected):
    assert render_markdown([Paragraph(text)]) == f"{expected}\n"


def test_render_markdown_of_every_block():
    assert render_markdown([DOCUMENT]).split("\n\n") == [
        "# Title",
        "> **Note.** Careful.",
        "Use **a_b**. See [details](#the-details).",
        "## The details",
        "| Name | N |\n| --- | --- |\n| long name<br><sub>id</sub> | 1 |",
        "<details><summary>&lt;more&gt;</summary>",
        "- x\n- y",
        "</details>",
        "![A plot](figures/a.png)",
        "| Recall |\n| --- |\n| **5%**<br><sub>1 of 20</sub> |",
        "short",
        "[All rows](report-tables.md#all-rows)\n",
    ]
    assert render_appendices(DOCUMENT) == "# Tables of the Title\n\n## All rows\n\nlong\n"


def test_render_lines_of_every_block():
    rows = [[("long name", Annotation("id")), Number("1", 1)], [("b", Tag("new")), Number("100", 100)]]
    blocks = [*DOCUMENT.blocks[:3], Table(["Name", "N"], rows), BulletList(["x", "y"]), Command("ls 'a  b'")]
    assert render_lines(blocks) == [
        "Careful.",
        "Use a_b. See details.",
        "Name              N",
        "long name (id)    1",
        "b (new)         100",
        "- x",
        "- y",
        "ls 'a  b'",
    ]


def test_render_lines_removes_control_characters():
    assert render_lines([Paragraph("a\x1b[2J\nb <c> *d*")]) == ["a [2J b <c> *d*"]
