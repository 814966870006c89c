"""Every choice that moves a score, as data, and the steps that apply those choices to images."""
