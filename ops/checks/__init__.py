"""Checks at run time: assertions, and integers that become sizes once their range is checked."""
