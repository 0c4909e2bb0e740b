"""Physical constants."""

#: mm/ns.
LIGHT_SPEED = 299.792458
#: Their PDG codes.
NEUTRINOS = (12, 14, 16)
