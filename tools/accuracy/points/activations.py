"""Where the activations and the further elementary functions are hardest."""

import math

from tools.accuracy.points import Points

_ORDINARY = ((-1.5, 1.5), (-8.0, 8.0))
# In both dtypes, e^x leaves the normal numbers and then the subnormal ones between these.
_UNDERFLOW = ((-112.0, -80.0), (-755.0, -700.0))
_EXPONENTIAL = Points(near=(0.0, -0.35, -17.0, -37.0, -87.0, -708.0), spans=_ORDINARY + _UNDERFLOW)
_HARD = Points(near=(-3.0, 0.0, 3.0), spans=((-3.0, 3.0),))

POINTS = {
    "gelu": Points(
        near=(0.0, -0.75, -14.75, -38.75),
        spans=(*_ORDINARY, (-15.0, -8.0), (-39.0, -15.0)),
        worst=(-0.13930261,),
    ),
    "gelu_tanh": Points(
        near=(0.0, 8.0, -9.0, -21.0),
        spans=(*_ORDINARY, (-12.0, -8.0), (-23.0, -12.0)),
        worst=(-4.9999895,),
    ),
    **dict.fromkeys(("elu", "celu", "selu"), _EXPONENTIAL),
    "mish": _EXPONENTIAL._replace(worst=(21.0, -0.23564471)),
    "logsigmoid": Points(near=(0.0, 0.44, 87.0, 708.0), spans=(*_ORDINARY, (80.0, 755.0))),
    "tanhshrink": Points(
        near=(0.0, 1.0, 20.0, 2.0**-42, 2.0**-340), spans=_ORDINARY, worst=(0.0007008447,)
    ),
    "softsign": Points(near=(0.0, 1.0, 2.0**24, 2.0**53), spans=_ORDINARY),
    "hardsigmoid": _HARD,
    "hardswish": _HARD,
    "cbrt": Points(near=(1.0, 2.0, 4.0, -27.0, 2.0**-126, 2.0**-1022), spans=((0.5, 4.0),)),
    "sinc": Points(
        near=(0.0, 0.5, 1.0, 1.5, -2.0, 1001.0, 2.0**23, 2.0**52),
        spans=_ORDINARY,
        worst=(10.505842,),
    ),
    "logit": Points(
        near=(0.0, 0.5, 0.5 + 2.0**-12, 1.0, 2.0**-126, 2.0**-1022, 2 - math.sqrt(2)),
        spans=((0.0, 1.0), (0.4, 0.6)),
        worst=(0.5593425,),
    ),
    "logaddexp2": Points(
        near=((-1.0, -1.0), (0.0, -126.0), (0.0, -1022.0), (1e-6, -17.0), (1e-15, -48.0)),
        spans=(((-1.0, 1.0), (-3.0, 1.0)), ((-6.0, 6.0), (-6.0, 6.0))),
        worst=((-0.12383116, -2.57568), (-0.062495656, -3.5600038)),
    ),
    "complex exp2": Points(
        near=(0j, 1 + 2.266j, 128 + 1j, 1024 + 1j, -149 + 1j, -1074 + 1j),
        spans=((-3 - 1e6j, 3 + 1e6j),),
    ),
    "complex sigmoid": Points(
        near=(0j, math.pi * 1j, 3j * math.pi, -0.5 + 2.2j, 87 + 1j, -87 + 1j, 708 + 1j, -708 + 1j)
    ),
    **dict.fromkeys(
        ("complex log2", "complex log10"), Points(near=(1 + 0j, -1 + 0j, 0.6 + 0.8j, 1j))
    ),
}
