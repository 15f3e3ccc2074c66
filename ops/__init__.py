"""The built-in ops, by family. Importing a module registers its ops."""
