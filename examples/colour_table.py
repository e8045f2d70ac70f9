"""Colour grading by trilinear interpolation in a 33³ table. A new table compiles nothing."""

import torch

import lanewise as lw


def cell(x, knots):
    """The knot below a colour in [0, 1], and how far the colour is towards the next one."""
    position = lw.clamp(x, 0, 1) * (knots - 1)
    below = min(int(position), knots - 2)
    return below, position - below


@lw.kernel(tables="cube")
def grade(red, green, blue, cube):
    """`cube[i, j, k]` is the new colour of the knot with that much red, green and blue."""
    (i, u), (j, v), (k, w) = map(cell, (red, green, blue), cube.shape[:3])

    def channel(c):
        def along_blue(i, j):
            return lw.lerp(cube[i, j, k, c], cube[i, j, k + 1, c], w)

        def along_green(i):
            return lw.lerp(along_blue(i, j), along_blue(i, j + 1), v)

        return lw.lerp(along_green(i), along_green(i + 1), u)

    return channel(0), channel(1), channel(2)


def look(knots, gamma, device):
    """A table that bends each channel, and mixes in a little of the next."""
    steps = torch.linspace(0, 1, knots, device=device)
    colours = torch.stack(torch.meshgrid(steps, steps, steps, indexing="ij"), -1) ** gamma
    return 0.9 * colours + 0.1 * colours.roll(1, -1)


def with_grid_sample(image, cube):
    points = image.flip(0).permute(1, 2, 0)[None, None] * 2 - 1
    volume = cube.permute(3, 0, 1, 2)[None]
    return torch.nn.functional.grid_sample(volume, points, align_corners=True)[0, :, 0]


def main(device="cpu"):
    """Returns the worst difference from PyTorch, and how many variants the later tables needed."""
    image, error = torch.rand(3, 270, 480, device=device), 0.0
    grade(*image, look(33, 1.0, device))
    before = sum(grade.cache_info())
    for cube in (look(33, 0.45, device), look(17, 2.2, device)):
        graded = torch.stack(grade(*image, cube))
        error = max(error, (graded - with_grid_sample(image, cube)).abs().max().item())
    compiled = sum(grade.cache_info()) - before
    print(f"worst difference from grid_sample {error:.1e}; {compiled} more variants")
    return error, compiled


if __name__ == "__main__":
    main()
