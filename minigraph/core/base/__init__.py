"""What every other part needs: errors, the current mode, the user's line, and locks."""
