"""TextonSVM: Arbeláez et al., J Struct Biol (2011), doi:10.1016/j.jsb.2011.05.017, section 2.3."""
