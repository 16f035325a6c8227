"""Class colors from Okabe and Ito's colorblind-safe palette, and the neutral colors of text and borders."""

import functools

import numpy as np

BLUE = "#0072B2"
VERMILLION = "#D55E00"
WHITE = "#FFFFFF"
BLACK = "#000000"
PALETTE = (BLUE, VERMILLION, "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442", "#333333")
OTHER_CLASS_COLOR = "#B4BAC2"  # Shared by the classes that exceed the palette; only their names identify them.
TEXT_COLOR = "#1F2933"
MUTED_COLOR = "#5B6673"
BORDER_COLOR = "#CBD2D9"
MIN_TEXT_CONTRAST = 4.5  # WCAG 2, level AA. Black or white reaches it on every background.


def assign_class_colors(priorities: np.ndarray, target_index: int | None = None) -> list[str]:
    """Assign palette colors, in class order, to the classes of highest priority. The target class gets vermillion."""
    ranked_classes = [index for index in np.argsort(-priorities, kind="stable").tolist() if index != target_index]
    available_colors = [color for color in PALETTE if target_index is None or color != VERMILLION]
    color_by_class = dict(zip(sorted(ranked_classes[: len(available_colors)]), available_colors, strict=False))
    color_by_class[target_index] = VERMILLION
    return [color_by_class.get(index, OTHER_CLASS_COLOR) for index in range(len(priorities))]


def compute_contrast(color: str, other_color: str) -> float:
    """Return the contrast ratio of two hex colors as WCAG 2 defines it, from 1 to 21."""
    channels = np.reshape(list(bytes.fromhex(color[1:] + other_color[1:])), (2, 3)) / 255
    linear_channels = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    luminances = linear_channels @ (0.2126, 0.7152, 0.0722) + 0.05
    return float(luminances.max() / luminances.min())


@functools.lru_cache(maxsize=1024)
def select_text_color(background: str, preferred_color: str = TEXT_COLOR) -> str:
    """Return `preferred_color` if it is legible on `background`, and otherwise white or black."""
    candidates = (preferred_color, WHITE, BLACK)
    return next(color for color in candidates if compute_contrast(color, background) >= MIN_TEXT_CONTRAST)


def tint_color(color: str, opacity: float) -> str:
    """Return the hex color that results from compositing `color` over white at `opacity`."""
    return "#" + "".join(f"{round(255 + (channel - 255) * opacity):02X}" for channel in bytes.fromhex(color[1:]))
