"""The routes below ``/api``, a module for each part of the page. An action answers with the new state."""
