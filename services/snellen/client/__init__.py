"""Private. x"""
