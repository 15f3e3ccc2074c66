"""From a block to steps in order: what fuses, what runs side by side, and which rounds may."""
