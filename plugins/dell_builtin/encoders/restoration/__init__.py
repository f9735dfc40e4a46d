"""From a captured picture back to the flat grey levels that the sprite features read. It needs no torch."""
