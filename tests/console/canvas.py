"""What a map has written, noted by wrapping the canvas's own methods."""

from dataclasses import dataclass

SPY = """{
    const { fillText, reset } = CanvasRenderingContext2D.prototype;
    Object.assign(CanvasRenderingContext2D.prototype, {
        reset() {
            this.canvas.written = [];
            reset.call(this);
        },
        fillText(text, x, y) {
            const box = this.measureText(text);
            const [left, right] = [x - box.actualBoundingBoxLeft, x + box.actualBoundingBoxRight];
            const [top, bottom] = [y - box.actualBoundingBoxAscent, y + box.actualBoundingBoxDescent];
            this.canvas.written.push([text, left, top, right, bottom]);
            fillText.call(this, text, x, y);
        },
    });
}"""
_WRITTEN = "[...document.querySelectorAll('canvas')].flatMap((canvas) => canvas.written ?? [])"


@dataclass(frozen=True)
class Word:
    text: str
    left: float
    top: float
    right: float
    bottom: float

    def touches(self, other):
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


def words(page, *awaited):
    """All the words of the first frame that has those awaited."""
    has_all = (
        f"(awaited, all = {_WRITTEN}) => awaited.every((one) => all.some(([text]) => text === one)) && all"
    )
    return [Word(*row) for row in page.wait_for_function(has_all, arg=awaited, polling=50).json_value()]


def word(page, text):
    return next(one for one in words(page, text) if one.text == text)


def wait_until_gone(page, text):
    page.wait_for_function(f"(gone) => !{_WRITTEN}.some(([text]) => text === gone)", arg=text, polling=50)
