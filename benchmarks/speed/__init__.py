"""How fast is it, and how small?"""
