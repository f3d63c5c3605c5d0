# Nothing reads this file: there is no bookie to give options to.
# It is here for the start commands that edit it.

# BOOKIE_MEM=
