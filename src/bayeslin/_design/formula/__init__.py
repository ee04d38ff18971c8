"""The text of a formula → checked factors and terms. Nothing in it is ever run."""
