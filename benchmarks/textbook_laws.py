"""Thirty laws of chemistry, biology and engineering, in SI or the field's usual units.

A number with a decimal point is a measured constant. Whole numbers belong to the form.
In each field, the laws go to the parts `tune` and `report` by turns.
"""

from typing import NamedTuple

import numpy as np


class Even(NamedTuple):
    low: float
    high: float

    def draw(self, chance, rows):
        return chance.uniform(*self, rows)


class Decades(Even):
    def draw(self, chance, rows):
        return np.exp(chance.uniform(*np.log(self), rows))


class EitherSign(Decades):
    def draw(self, chance, rows):
        return super().draw(chance, rows) * chance.choice([-1, 1], rows)


class OneOf(tuple):
    def draw(self, chance, rows):
        return chance.choice(self, rows).astype(float)


def law(formula, **inputs):
    return formula, inputs


CHEMISTRY = {
    "molecular-speed": law("4.994*sqrt(T/M)", T=Decades(20, 3000), M=Decades(2e-3, 0.35)),
    "stokes-einstein": law(
        "7.325e-25*T/(eta*r)", T=Even(270, 370), eta=Decades(2e-4, 1), r=Decades(1e-10, 1e-6)
    ),
    "arrhenius": law("4.3e13*exp(-12430.0/T)", T=Even(250, 700)),
    "eyring": law("2.084e10*T*exp(-120.3*G/T)", T=Even(250, 500), G=Even(40, 110)),
    "nernst": law(
        "E0 - 8.617e-5*T*log(Q)/z",
        E0=Even(-0.8, 0.8),
        T=Even(273, 373),
        Q=Decades(1e-8, 1e8),
        z=OneOf((1, 2, 3)),
    ),
    "second-order-decay": law(
        "A0/(1 + k*A0*t)", A0=Decades(1e-4, 1), k=Decades(1e-2, 1e2), t=Decades(1, 1e4)
    ),
    "debye-huckel": law(
        "-0.509*z**2*sqrt(c)/(1 + 1.32*sqrt(c))",
        z=OneOf((-3, -2, -1, 1, 2, 3)),
        c=Decades(1e-5, 0.1),
    ),
    "antoine": law("1.178e8*exp(-3985.0/(233.4 + t))", t=Even(-20, 150)),
    "van-der-waals": law(
        "8.314*T/(V - 4.267e-5) - 0.364/V**2", T=Even(320, 800), V=Decades(6e-5, 1e-2)
    ),
    "butler-volmer": law(
        "j0*(exp(11.7*eta) - exp(-27.2*eta))", j0=Decades(1e-9, 1e-2), eta=Even(-0.2, 0.2)
    ),
}
BIOLOGY = {
    "poiseuille": law(
        "0.3927*dP*r**4/(eta*L)",
        dP=EitherSign(10, 1e4),
        r=Decades(3e-6, 1e-2),
        eta=Even(1.2e-3, 5e-3),
        L=Decades(1e-3, 0.5),
    ),
    "body-surface": law("0.007184*W**0.425*H**0.725", W=Decades(3, 150), H=Even(50, 200)),
    "hill": law("p**2.8/(9160.0 + p**2.8)", p=Decades(0.5, 150)),
    "metabolic-rate": law("2.9e8*M**0.75*exp(-7310.0/T)", M=Decades(1e-12, 1e3), T=Even(273, 313)),
    "competitive-inhibition": law(
        "140.0*E0*S/(2.5e-5 + 62.0*C + S)",
        E0=Decades(1e-10, 1e-7),
        S=Decades(1e-7, 1e-2),
        C=Decades(1e-9, 1e-4),
    ),
    "haldane-growth": law("0.53*S/(2.4 + S + S**2/106.0)", S=Decades(0.05, 2000)),
    "logistic-growth": law(
        "2.0e9/(1 + (2.0e9/N0 - 1)*exp(-0.9*t))", N0=Decades(1e3, 1e8), t=Even(0, 20)
    ),
    "von-bertalanffy": law("14.5*(1 - exp(-0.17*t))**3", t=Decades(0.1, 25)),
    "oral-dose": law(
        "0.034*D*(exp(-0.087*t) - exp(-1.5*t))", D=Decades(10, 1000), t=Decades(0.05, 48)
    ),
    "goldman": law(
        "26.7*log((Ko + 0.04*Nao)/(Ki + 0.04*Nai))",
        Ko=Decades(1, 150),
        Nao=Even(10, 150),
        Ki=Decades(10, 150),
        Nai=Even(5, 100),
    ),
}
ENGINEERING = {
    "dittus-boelter": law(
        "0.023*Re**0.8*Pr**0.4*k/D",
        Re=Decades(1e4, 1e6),
        Pr=Decades(0.7, 160),
        k=Decades(0.02, 0.7),
        D=Decades(5e-3, 0.5),
    ),
    "cantilever": law(
        "4.0*F*L**3/(Y*b*h**3)",
        F=EitherSign(1, 1e4),
        L=Decades(0.2, 5),
        Y=Decades(1e9, 2e11),
        b=Decades(0.01, 0.3),
        h=Decades(0.01, 0.5),
    ),
    "radiant-exchange": law(
        "5.67e-8*eps*A*(T1**4 - T2**4)",
        eps=Even(0.05, 1),
        A=Decades(1e-3, 10),
        T1=Even(200, 1500),
        T2=Even(200, 1500),
    ),
    "ergun": law(
        "150.0*mu*v*(1 - e)**2/(d**2*e**3) + 1750.0*v**2*(1 - e)/(d*e**3)",
        mu=Decades(3e-4, 0.1),
        v=Decades(1e-4, 0.5),
        e=Even(0.3, 0.7),
        d=Decades(1e-4, 2e-2),
    ),
    "diode": law(
        "Is*(exp(7736.0*V/T) - 1)", Is=Decades(1e-14, 1e-9), V=Even(-0.2, 0.7), T=Even(250, 400)
    ),
    "low-pass-filter": law(
        "V/sqrt(1 + 39.48*(f*R*C)**2)",
        V=Decades(0.01, 10),
        f=Decades(10, 1e6),
        R=Decades(100, 1e5),
        C=Decades(1e-10, 1e-6),
    ),
    "log-mean-exchanger": law(
        "850.0*A*(dT1 - dT2)/log(dT1/dT2)", A=Decades(0.1, 500), dT1=Even(5, 150), dT2=Even(5, 150)
    ),
    "parallel-flow-exchanger": law(
        "(1 - exp(-NTU*(1 + Cr)))/(1 + Cr)", NTU=Decades(0.02, 6), Cr=Even(0, 1)
    ),
    "damped-motion": law("x0*exp(-0.35*t)*cos(4.2*t)", x0=EitherSign(1e-4, 0.1), t=Even(0, 8)),
    "swamee-jain": law(
        "1.325/log(k/3.7 + 5.74/Re**0.9)**2", k=Decades(1e-6, 1e-2), Re=Decades(5e3, 1e8)
    ),
}

LAWS = CHEMISTRY | BIOLOGY | ENGINEERING
PARTS = {name: ("tune", "report")[at % 2] for at, name in enumerate(LAWS)}
