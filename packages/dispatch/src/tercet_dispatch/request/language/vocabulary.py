"""The words that the reader knows: (kind, value, pattern). The longest match wins, then the earliest.

A word belongs under `filler` only if no request changes its meaning when the word is dropped. In a pattern,
a space also matches a hyphen.
"""

_UNIT = r"(?:unit|plant|system|array|site|farm|inverter|set|device|panel|bank|installation)"
_NT = r"(?:n'?t| not)"
_LITTLE = r"(?:low|small|little|cheap|cheaply|minimal)"
_CAN = r"as (?:possible|(?:you|we) (?:possibly )?can(?: get)?|it (?:will|can) (?:go|be)|practicable|feasible)"
_NOMINAL = r"(?:nominal(?: voltage)?|unity|1(?:\.0+)? ?(?:p\.?u|per unit))"
_SUN = r"(?:pv|solar|sunshine|renewable)(?: (?:energy|power|output|generation))?"
_GRID = r"(?:the )?(?:upstream |main |transmission )?(?:grid|substation)"
_CAUSE = (
    r"(?:an? |the )?(?:scheduled |planned |routine |annual )?"
    r"(?:maintenance|repairs?|inspection|servicing|service|testing|overhaul|fault|works)"
)

VOCABULARY: list[tuple[str, str, str]] = [
    # Words that cancel or condition a requirement. Reading past them would reverse it.
    (
        "unsupported",
        "lifts a requirement",
        rf"need{_NT}|(?:do|does){_NT} (?:need|have)|no need|not (?:required|needed|necessary)",
    ),
    ("unsupported", "sets a condition", r"if|unless|when|whenever|only if|provided|in case"),
    (
        "unsupported",
        "adds units or steps together",
        r"together|combined|between them|aggregate|sum|jointly|plus|average|mean",
    ),
    ("unsupported", "is about change over time", r"ramps?|ramping|cycles?|cycling|per (?:step|hour|day)"),
    (
        "unsupported",
        "is not an exact amount",
        r"about|around|roughly|approximately|ideally|preferably|reasonabl[ye]|if possible|where possible",
    ),
    # Objectives
    (
        "goal",
        "cost",
        r"cheapest|cheap|as cheap(?:ly)? "
        + _CAN
        + r"|(?:at )?least cost|most economical(?:ly)?|most economic|economic dispatch"
        r"|least expensive|most cost effective|cost optimal|save (?:as much )?money(?: "
        + _CAN
        + ")?|(?:spend|pay) as little "
        + _CAN,
    ),
    (
        "goal",
        "loss",
        r"(?:at )?least loss(?:es)?|loss optimal|(?:lose|waste) as little (?:energy|power) in the (?:lines|network|cables) "
        + _CAN,
    ),
    (
        "goal",
        "peak_import",
        r"peak shav(?:e|ing)|(?:shave|flatten|clip|trim) (?:the |our )?(?:(?:import|demand) peak|peak(?: import| demand)?)",
    ),
    (
        "goal",
        "curtailment",
        rf"(?:curtail|spill) as little(?: {_SUN})? {_CAN}|avoid (?:curtailing|spilling|wasting) {_SUN} as (?:much|far) {_CAN}|(?:waste|throw away) as little {_SUN} {_CAN}"
        rf"|(?:use|harvest|absorb|take) as much (?:of the )?{_SUN} {_CAN}|maximi[sz]e (?:the )?(?:use of )?{_SUN}(?: (?:use|usage|utili[sz]ation|yield|harvest))?",
    ),
    (
        "goal",
        "voltage_deviation",
        rf"(?:flattest|flatten(?: the)?|smoothest) (?:possible )?voltages?(?: profile)?|(?:voltages?(?: profile)?) as flat {_CAN}"
        rf"|voltages? as (?:close|near) (?:to )?{_NOMINAL} {_CAN}|voltages? as (?:close|near) {_CAN} to {_NOMINAL}|voltage flattening",
    ),
    (
        "minimise",
        "",
        r"minimi[sz](?:e|es|ed|ing|ation)|minimal|least|smallest|fewest|to (?:a|the) minimum|as "
        + _LITTLE
        + " "
        + _CAN,
    ),
    (
        "aim",
        "",
        r"objective(?: function)?|obj|goal|aim|priority|target|optimi[sz](?:e|ed|ing|ation)(?: for)?|optimal|prioriti[sz]e",
    ),
    ("utmost", "", r"as (?:much|far) " + _CAN + r"|possible|achievable|you can(?: get)?"),
    (
        "cost",
        "",
        r"(?:(?:operating|running|operational|energy|electricity|dispatch|system) )?(?:costs?|bill|spend|spending|expenses?|expenditure)(?: of (?:supply|operation|electricity|energy|power))?|what we (?:spend|pay)|money|opex",
    ),
    (
        "loss",
        "",
        r"(?:(?:line|network|feeder|grid|system|technical|ohmic|resistive|copper|i²r|i2r|i\^2r|distribution|active|real) )?(?:(?:power|energy) )?loss(?:es)?",
    ),
    ("deviation", "", rf"deviat(?:ions?|es?)(?: from {_NOMINAL})?|dev"),
    ("peak", "", r"peak"),
    ("total", "", r"total|overall|daily"),
    (
        "indifferent",
        "",
        rf"(?:do|does){_NT} (?:care|worry) about|(?:do|does){_NT} matter|never mind|regardless of|irrelevant|no object|ignore|ignoring|forget(?: about)?|rather than|instead of|whatever (?:the|it)",
    ),
    # Quantities
    ("quantity", "voltage", r"voltages?(?: (?:magnitudes?|profile|band|range))?|volts|v"),
    (
        "quantity",
        "import",
        rf"(?:(?:active |real )?power |net )?(?:import(?:s|ed|ing)?|intake|infeed|offtake)(?: power)?|(?:(?:power )?(?:draw|drawn|drawing|taken|pull|buy|bought|purchases?|power|supply) |take )?from {_GRID}(?! to)|{_GRID} (?:draw|purchases?|demand|supply|power)|(?:demand|load) at {_GRID}",
    ),
    ("quantity", "draw", r"draw|draws|drawing|buy|pull"),
    (
        "quantity",
        "export",
        r"(?:power |net )?export(?:s|ed|ing)?|back ?feed(?:ing)?|reverse (?:power flows?|power|flows?)|feed ?in|(?:feed|send|push|sell)(?:ing)? (?:any )?(?:power )?back",
    ),
    ("quantity", "current", r"currents?|amperage|amps|carry|carries|i(?= ?\()"),
    (
        "quantity",
        "soc",
        r"soc|states? of charge|charge levels?|stored energy|energy stored|charged|full|reserve",
    ),
    (
        "quantity",
        "output",
        r"(?:active|real) (?:power )?output|(?:power )?(?:output|production|generation)s?|(?:produc|generat)(?:e|es|ing)|deliver(?:s|ing)?|giv(?:es?|ing)|provides?(?= (?:at|no|more|between|\d))|suppl(?:y|ies)|put out",
    ),
    ("quantity", "power", r"(?:active |real )?power|p"),
    ("quantity", "reactive", r"reactive(?: power)?(?: support)?|vars?|q"),
    ("quantity", "charge", r"charg(?:e|es|ing)(?: (?:power|rate))?"),
    ("quantity", "discharge", r"discharg(?:e|es|ed|ing)(?: (?:power|rate))?|drain(?:ed)?"),
    ("quantity", "inject", r"inject(?:s|ed|ing|ion)?"),
    ("quantity", "absorb", r"absorb(?:s|ed|ing)?|absorption"),
    ("quantity", "curtail", r"curtail(?:ment|ed|ing)?(?: (?:energy|power))?|spill(?:ed|age|ing)?"),
    ("profile", "load", r"loads?|demand|consumption"),
    ("profile", "price", r"(?:(?:electricity|energy|grid|market) )?(?:prices?|tariffs?)"),
    ("profile", "pv", r"irradiance|sunshine|sun"),
    # Things. A singular noun means one unit, so it is refused where the feeder has several.
    ("type", "pv", rf"(?:pv|solar(?: pv)?|photovoltaics?)(?: {_UNIT}s)?|pvs"),
    (
        "type",
        "dg",
        rf"(?:diesel |backup )?(?:generators|gensets|gens)|diesels|dgs|(?:diesel|dg|generator) {_UNIT}s|diesel generation",
    ),
    (
        "type",
        "bess",
        rf"batteries|batts|(?:battery |energy )*storage|(?:battery|bess|storage) {_UNIT}s|besss|besses",
    ),
    ("type", "svc", rf"svcs|statcoms|(?:static )?(?:var )?compensators|svc {_UNIT}s"),
    ("one", "pv", rf"(?:pv|solar) {_UNIT}"),
    ("one", "dg", rf"(?:diesel |backup )?(?:generator|genset|gen)|(?:diesel|dg)(?: {_UNIT})?"),
    ("one", "bess", rf"(?:battery|batt|bess|ess)(?: {_UNIT})?|storage {_UNIT}"),
    ("one", "svc", rf"(?:svc|statcom)(?: {_UNIT})?|(?:static )?(?:var )?compensator"),
    ("buses", "", r"bus(?:es|ses|bars?)?|nodes?"),
    ("lines", "", r"lines?|branch(?:es)?|cables?|feeder sections?"),
    (
        "substation",
        "",
        rf"{_GRID}(?: transformer)?|slack(?: bus)?|pcc|point of common coupling|grid connection|feeder head|upstream",
    ),
    ("each", "", r"each|every|any|apiece|individual(?:ly)?|single|per unit|either"),
    ("all", "", r"all"),
    ("all", "both", r"both"),
    (
        "everywhere",
        "",
        r"everywhere|anywhere|(?:across|throughout|along) the (?:whole |entire )?(?:feeder|network|system|grid)|(?:feeder|network|system) wide",
    ),
    ("except", "", r"except(?: for)?|apart from|other than|outside(?: of)?"),
    # Comparisons. "above" and "below" turn round under a negation; "cap" and "floor" never take one.
    (
        "cap",
        "",
        r"at most|at the most|up to|(?:no|not|never) (?:more|higher|greater|larger|bigger|faster) th[ae]n|(?:at or|equal to or) (?:below|under|less than)|less than or equal to|<=|=<|≤"
        r"|max(?:imum)?|highest|cap|caps|capped|capping|ceiling|upper (?:limit|bound)|as high as|derated?",
    ),
    ("cap", "after", r"or (?:less|lower|below|under)|tops"),
    (
        "floor",
        "",
        r"at least|(?:no|not|never) (?:less|lower|smaller) th[ae]n|(?:at or|equal to or) (?:above|over)|(?:greater|more) than or equal to|>=|=>|≥|floor|lower (?:limit|bound)|as low as",
    ),
    ("floor", "least", r"min(?:imum)?|lowest"),
    ("floor", "down to", r"down to"),
    ("floor", "after", r"or (?:more|higher|above|over|greater|better)"),
    ("vmax", "", r"v_?max"),
    ("vmin", "", r"v_?min"),
    ("above", "", r"above|over|(?:more|higher|greater|larger|faster) th[ae]n|>"),
    ("below", "", r"below|under|beneath|(?:less|lower|smaller) th[ae]n|<"),
    (
        "above",
        "crossing",
        r"exceed(?:s|ing)?|tops?|surpass|beyond|in excess of|(?:go|goes|going|rise|rises|rising|climb|get) (?:above|over|past|higher than)",
    ),
    (
        "below",
        "crossing",
        r"(?:go|goes|going|drop|drops|dropping|fall|falls|falling|dip|dips|sag|sags|sink|get) (?:below|under|lower than)",
    ),
    ("limit", "", r"limit(?:s|ed|ing)?|restrict(?:ed)?|constrain(?:ed)?|band|range"),
    ("exactly", "", r"exactly|fix(?:ed)?|pin(?:ned)?|constant|steady"),
    ("between", "", r"between"),
    ("within", "", r"within|inside"),
    ("either_way", "", r"±|\+/?-|plus or minus|plus/minus|(?:in )?(?:either|both) (?:directions?|ways?)"),
    ("nominal", "", rf"(?:of|from|around) {_NOMINAL}|nominal(?: voltage)?"),
    ("rating", "", r"of (?:its |their |the )?(?:rating|rated (?:power|output)|nameplate)"),
    # Availability
    (
        "out",
        "",
        r"out(?: of (?:service|action|order|commission|operation|use))?|outages?|off ?line|off|unavail(?:able)?|disconnect(?:ed)?|isolated?|disabled?"
        r"|tripped(?: out| off)?|faulted|faulty|broken(?: down)?|failed|dead|o/s|u/s|oos|shut ?down|locked out|excluded?|excluding"
        r"|(?:under|in|on|undergoing) (?:maintenance|repair)|being (?:serviced|repaired|maintained)|away for repair",
    ),
    (
        "switch",
        "",
        r"switch(?:ed)?|takes|consider(?:ed)?|turn(?:ed)?|take|taken|leave|treat(?:ed)?|mark(?:ed)?",
    ),
    (
        "out",
        "",
        r"no longer (?:available|in service|working)|not to be used|unusable|inoperative|out for the day",
    ),
    (
        "available",
        "",
        r"no longer (?:out(?: of service)?|off ?line|unavailable)|back(?: on ?line)?|available|in service|online|on line(?!\W\w)|back in service|working|operational",
    ),
    ("use", "", r"use|used|using"),
    ("run", "", r"run|runs|running|operate|set"),
    (
        "not",
        "",
        rf"not|never|(?:do|does|must|should|shall|may|ca|could|wo|is|are){_NT}|cannot|at no (?:time|point)|under no circumstances|avoid|avoiding|prevent",
    ),
    ("not", "no", r"no|none of|neither|nothing|without"),
    ("not", "banned", r"forbidden|prohibited|banned"),
    # Forecasts
    ("forecast", "", r"forecast(?:s|ed)?|normal|usual|expected|predicted|baseline"),
    ("up", "", r"up|higher|more|heavier|increase[ds]?|raised?|rises?|boost(?:ed)?|grows?|extra"),
    ("down", "", r"down|lower|lowered|less|lighter|decrease[ds]?|reduce[ds]?|reducing|cut|drops?|falls?"),
    ("scale", "", r"scale[ds]?|scaling|multipl(?:y|ied|ier)|(?:a )?factor(?: of)?"),
    ("times", "", r"x(?= ?\d)|×|\*(?= ?\d)"),
    ("factor", "2", r"double[ds]?|twice"),
    ("factor", "0.5", r"halve[ds]?"),
    # Time
    (
        "all_day",
        "",
        r"(?:over|during|across|throughout) (?:the )?(?:whole |entire |full )?(?:day|24 ?hours)|(?:at|in) (?:every|each|any) (?:time ?)?step|all day(?: long)?|(?:the )?(?:whole|entire|full) day|(?:all |the next |the full )?24 ?(?:hours?|h|hrs)|at (?:all|any) (?:times?|moment|point)|always|round the clock|around the clock|for the day",
    ),
    ("day", "today", r"today(?:'s)?"),
    ("day", "tomorrow", r"tomorrow(?:'s)?|day ahead"),
    ("part_of_day", "am", r"morning(?: peak)?"),
    ("part_of_day", "pm", r"(?:evening|afternoon)(?: peak)?|overnight|night|tonight"),
    ("part_of_day", "", r"peak (?:hours|period|time)"),
    (
        "plan",
        "",
        r"plan(?:ned|ning)?|schedule|dispatch|horizon|snapshot|set ?points?|solution|operation|opf|study",
    ),
    (
        "period",
        "",
        r"(?:time )?(?:window|period|interval|slot|step|frame)|hours|(?:single|one) (?:time )?(?:step|moment|period|interval)|covering",
    ),
    ("only", "", r"only|just"),
    # Grammar
    (
        "must",
        "",
        r"keep(?:s|ing)?|kept|hold(?:s|ing)?|held|maintain(?:s|ed|ing)?|stay(?:s|ing)?|remain(?:s|ing)?|must|should|shall|ha(?:s|ve) to|needs?(?: to)?|(?:is|are) to|make sure|making sure|ensur(?:e|ing)|requires?|required|enforce",
    ),
    ("want", "", r"wants?|would like|'d like|i'd like|we'd like"),
    ("may", "", r"may|can|could|let|letting|allow(?:s|ed|ing)?|permit(?:ted)?"),
    ("is", "", r"is|are|'s|will be|has been|have been|has|have|expect(?:ing)?|assum(?:e|ing)|suppose"),
    (
        "and",
        "",
        r"and|&|but|also|then|so|while|whilst|as well as|subject to|such that|so that|given|as long as",
    ),
    ("and", "with", r"with|w/"),
    ("or", "", r"or|nor"),
    ("to", "", r"to|\.\."),
    ("by", "", r"by"),
    ("at", "", r"at"),
    ("from", "", r"from"),
    ("link", "", r"of|on|in|for|into|through|across|during|throughout|than|as"),
    ("it", "", r"it|them|they"),
    (
        "reason",
        "",
        r"(?:(?:due to|because of|for) )?(?:an? |the )?(?:heat ?wave|cold snap|(?:hot|cold|bad) weather|(?:heavy )?clouds?|cloudy|overcast|fog(?:gy)?|storm"
        r"|(?:bank |public )?holiday|noise(?: complaints| limits| rules)?|emergenc(?:y|ies)|backup|safety)(?: coming| expected| forecast)?",
    ),
    ("the", "", r"the|a|an|our|my|this|its|their"),
    (
        "filler",
        "",
        r"please|pls|plz|kindly|(?:many )?thanks?(?: you)?(?: in advance)?|thx|cheers|ok|okay|um|uh|note|fyi"
        r"|(?:hi|hello|hey|dear|good (?:morning|afternoon|evening))(?: (?:team|all|there|colleagues|control|everyone))?"
        r"|(?:can|could|would|will) (?:you|we|i)|if you (?:could|can|would)|let's|what(?:'s| is)|give (?:me|us)|show me|find|compute|calculate|work out|prepare|put together|create|build|make|get|go for|do(?! not)|does"
        r"|(?:apart from|other than|subject to|within|given) that|still|now|again|additionally|in addition|finally|run (?:me|us)|issue|provide|send|need (?:a|an|the)(?= )|amount of|see|lie|sit|having|am|we(?:'ve|'d|'ll)|i'll|requirements?|rules?|limits?(?=:\s*\n)|settings?|mode|no (?:other|special|extra) (?:limits|constraints|requirements)|nothing else|business as usual|as (?:normal|usual)"
        r"|i|we|me|us|you|i'm|we're|there|be|being|that|too|way|levels?|values?|ever|at all|whatsoever|strictly|really|day(?:'s)?|feeder|(?:distribution )?(?:network|system)|district|completely|entirely|constraints?"
        r"|(?:using|with|use) (?:all|every)(?: the)?(?: available)? (?:devices?|equipment|resources?|assets?)|all (?:devices|equipment|resources|assets) (?:(?:are|is) )?available"
        r"|way to (?:run|operate) the (?:grid|feeder|network|system)"
        rf"|(?:for|due to|because of|owing to) {_CAUSE}",
    ),
]

# Long words in which a slip of one letter has only one reading.
CORRECTABLE = ("minimise", "minimize", "voltage", "voltages", "curtailment", "batteries", "battery", "cheapest",
               "losses", "generators", "generator", "between", "tomorrow", "schedule", "deviation")  # fmt: skip
