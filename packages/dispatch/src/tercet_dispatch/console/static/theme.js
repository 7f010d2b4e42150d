// Runs before the first paint. With no choice stored, the system's holds.
document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
