"""The text of a result: its findings in one pane, and its notes in another."""

import html
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QFrame, QHBoxLayout, QTextEdit, QWidget

from shapelearn import AnalysisResult
from shapelearn_app.widgets.theme import get_theme


@dataclass(frozen=True)
class ResultText:
    title: str
    findings: Sequence[str]
    notes: Sequence[str] = ()
    notes_title: str = "Notes"
    is_error: bool = False

    @classmethod
    def from_result(cls, result: AnalysisResult) -> ResultText:
        return cls(result.title, result.findings, result.notes)


class ResultTextView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.findings, self.notes = QTextEdit(readOnly=True), QTextEdit(readOnly=True)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for pane, name, stretch in ((self.findings, "Findings", 3), (self.notes, "Notes", 2)):
            pane.setAccessibleName(name)
            pane.setFrameShape(QFrame.Shape.NoFrame)
            pane.setAcceptDrops(False)
            pane.document().setDocumentMargin(10)
            layout.addWidget(pane, stretch)

    def set_result_text(self, text: ResultText | None) -> None:
        self.setVisible(bool(text))
        text, theme = text or ResultText("", ()), get_theme()
        _set_pane_text(self.findings, text.title, text.findings, theme.error if text.is_error else theme.text)
        _set_pane_text(self.notes, text.notes_title, text.notes, theme.warning)
        self.notes.setVisible(bool(text.notes))


def _set_pane_text(pane: QTextEdit, title: str, lines: Sequence[str], colour: str) -> None:
    paragraphs = (paragraph for line in lines for paragraph in line.splitlines())
    body = "".join(f'<p style="margin: 4px 0 0 0">{html.escape(paragraph)}</p>' for paragraph in paragraphs)
    pane.setHtml(f'<p style="margin: 0; font-weight: 600; color: {colour}">{html.escape(title)}</p>{body}')
    pane.moveCursor(QTextCursor.MoveOperation.Start)
