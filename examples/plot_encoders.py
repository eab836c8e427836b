"""Draws docs/images/encoders.png: python examples/plot_encoders.py [PATH]"""

import sys

import tilewave
from tilewave import Fourier, Tiles

encoders = [
    Fourier(columns="followers", name="fourier", transform="log", exponents=[-1, 0, 1, 2, 3, 4]),
    Tiles(columns="followers", name="tiles", transform="log", width=2),
]
figure = tilewave.plot(encoders, 0, 10_000, around=100)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "encoders.png", dpi=100)
